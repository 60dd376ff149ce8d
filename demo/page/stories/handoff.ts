import { handoff } from 'factweave'
import { keepPlanning } from '../../shared/plan.js'
import type { Story } from './scene.js'

const NEW_CITY = 'Porto'

export const handoffStory: Story = {
  title: 'A handoff',
  steps: [
    'Everyone knows where you live.',
    'The phone’s sync drops just as you say that you moved.',
    'A web request still gets out: it asks the agent for a plan.',
    'It asks again, and hands over its unsent writes.',
  ],
  async play(scene) {
    const [phone, browser] = await scene.openBoth()
    const ask = async (handed?: string) => {
      const { city, plan } = await scene.post<{ city: string; plan: string }>('plan', { handoff: handed })
      return [
        { label: 'read', value: city, flaw: city !== NEW_CITY && 'out of date' },
        { label: 'planned', value: plan },
      ]
    }

    await scene.next()
    await scene.say(browser, 'I live in Lisbon.')
    await scene.meet(phone, browser)
    await scene.next()
    phone.setOnline(false)
    await scene.say(phone, `I just moved to ${NEW_CITY}.`)
    await scene.next()
    const without = await ask()
    await scene.next()
    const withHandoff = await ask(handoff(phone.memory, { maxLength: 100_000 }))
    await scene.meet(phone, browser)
    for (const { memory } of [phone, browser]) keepPlanning(memory)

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
