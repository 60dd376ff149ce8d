import { render } from 'factweave/prompt'
import { factText } from '../../shared/reply.js'
import { sayToRules } from '../assistant.js'
import { type Device, TITLES } from '../device.js'
import { meet, type Story, unused } from './story.js'

function dinnerOn({ memory }: Device): string {
  const rivals = memory.conflicts().find(({ key }) => key === 'dinner')?.claims
  return rivals ? `${rivals.map(({ value }) => value).join(' or ')}: you choose` : factText(memory.get('dinner'))
}

export const offlineMerge: Story = {
  title: 'An offline merge',
  question: 'Two devices, no network',
  steps: [
    'Both devices go offline.',
    'On the phone: a to-do, a walk, dinner at 7.',
    'In the browser: another of each, dinner at 8.',
    'They reconnect. Only dinner needs you.',
  ],
  async play({ phone, browser, next }) {
    const errand = (...choices: [string, ...string[]]) => unused(choices, phone.memory.get('todos'))
    const [first, second] = [errand('oat milk', 'lemons', 'rice'), errand('stamps', 'soap', 'tape')]

    await next()
    phone.setOnline(false)
    browser.setOnline(false)
    await next()
    await sayToRules(phone, `Add ${first} to my list. I walked 4,000 steps. Dinner is at 7 pm.`)
    await next()
    await sayToRules(browser, `Add ${second} to my list. I walked 1,500 steps. Dinner is at 8 pm.`)
    await next()
    await meet(phone, browser)

    const agree = render(phone.memory.pin()).text === render(browser.memory.pin()).text
    return [phone, browser].map((device) => ({
      title: `${TITLES[device.name]}, after the merge`,
      findings: [
        { label: 'todos', value: factText(device.memory.get('todos')), flaw: !agree && 'differs' },
        { label: 'steps', value: factText(device.memory.get('steps')) },
        { label: 'dinner', value: dinnerOn(device) },
      ],
    }))
  },
}
