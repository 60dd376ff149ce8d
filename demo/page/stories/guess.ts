import { type Claim, history } from 'factweave'
import { factText } from '../../shared/words.js'
import type { Story } from './scene.js'

const SAID = 'vegetarian'

const findings = (claim: Claim | undefined) => [
  { label: 'diet', value: factText(claim?.value), flaw: claim?.value !== SAID && 'wrong' },
  { label: 'from', value: claim?.source === 'stated' ? 'what you said' : 'the assistant’s guess' },
]

export const guess: Story = {
  title: 'A wrong guess',
  steps: [
    'Offline, you tell the phone that you are vegetarian.',
    'In the browser, you plan a dinner for your dad.',
    'The assistant guesses that you eat meat.',
    'The phone reconnects. The guess is newer.',
  ],
  async play(scene) {
    const [phone, browser] = await scene.openBoth()

    await scene.next()
    phone.setOnline(false)
    await scene.say(phone, `I’m ${SAID}.`)
    await scene.next()
    scene.show('browser')
    await scene.say(browser, 'Find a steakhouse for my dad’s birthday.')
    await scene.next()
    await scene.next()
    await scene.meet(phone, browser)
    await scene.say(browser, 'What should I cook tonight?')

    return [
      {
        title: 'If the newest write won',
        how: 'Whoever writes last is believed.',
        findings: findings(history(browser.memory, 'diet').at(-1)),
      },
      {
        title: 'factweave',
        how: 'What you state outranks what a model guesses.',
        findings: findings(browser.memory.explain('diet').winner),
      },
    ]
  },
}
