import { type Claim, history } from 'factweave'
import { factText } from '../../shared/reply.js'
import { sayToRules } from '../assistant.js'
import { meet, type Story } from './story.js'

const SAID = 'vegetarian'
const MOST_ROUND_TRIPS = 20

const findings = (claim: Claim | undefined) => [
  { label: 'diet', value: factText(claim?.value), flaw: claim?.value !== SAID && 'wrong' },
  { label: 'from', value: claim?.source === 'stated' ? 'what you said' : 'the agent’s guess' },
]

export const guess: Story = {
  title: 'A wrong guess',
  question: 'An agent against your word',
  steps: [
    'Offline, you tell the phone that you are vegetarian.',
    'In the browser, you plan a dinner for your dad.',
    'The server agent guesses that you eat meat.',
    'The phone reconnects. The guess is newer.',
  ],
  async play({ phone, browser, next, show }) {
    const guesses = () => history(browser.memory, 'diet').filter(({ actor }) => actor === 'agent').length
    const before = guesses()

    await next()
    phone.setOnline(false)
    await sayToRules(phone, `I’m ${SAID}.`)
    await next()
    show('browser')
    await sayToRules(browser, 'Find a steakhouse for my dad’s birthday.')
    await next()
    for (let trip = 0; guesses() === before; trip++) {
      if (trip === MOST_ROUND_TRIPS) throw new Error('The server agent made no guess.')
      await meet(browser)
    }
    await next()
    await meet(phone, browser)
    await sayToRules(browser, 'What should I cook tonight?')

    return [
      {
        title: 'If the newest write won',
        how: 'Whoever writes last is believed.',
        findings: findings(history(browser.memory, 'diet').at(-1)),
      },
      {
        title: 'factweave',
        how: 'What you state outranks what an agent guesses.',
        findings: findings(browser.memory.explain('diet').winner),
      },
    ]
  },
}
