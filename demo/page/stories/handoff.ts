import { handoff } from 'factweave'
import { post } from '../api.js'
import { sayToRules } from '../assistant.js'
import { CITIES, meet, type Story, unused } from './story.js'

export const handoffStory: Story = {
  title: 'A handoff',
  question: 'A request outruns sync',
  steps: [
    'Everyone knows where you live.',
    'The phone’s sync drops just as you say that you moved.',
    'A web request still gets out: it asks the agent for a plan.',
    'It asks again, and hands over its unsent writes.',
  ],
  async play({ phone, browser, next }) {
    const { memory } = phone
    const oldCity = memory.get('city') ?? CITIES[0]
    const newCity = unused(CITIES, oldCity)
    const ask = async (handed?: string) => {
      const { city = '', plan } = await post<{ city?: string; plan: string }>('plan', {
        space: memory.space,
        handoff: handed,
      })
      return [
        { label: 'read', value: city, flaw: city !== newCity && 'out of date' },
        { label: 'planned', value: plan },
      ]
    }

    await next()
    if (!memory.get('city')) await sayToRules(browser, `I live in ${oldCity}.`)
    await meet(phone, browser)
    await next()
    phone.setOnline(false)
    await sayToRules(phone, `I just moved to ${newCity}.`)
    await next()
    const without = await ask()
    await next()
    const withHandoff = await ask(handoff(memory))
    await meet(phone, browser)

    return [
      { title: 'The agent, asked plainly', how: 'It reads whatever has synced so far.', findings: without },
      {
        title: 'With a factweave handoff',
        how: 'The request carries the writes that it depends on.',
        findings: withHandoff,
      },
    ]
  },
}
