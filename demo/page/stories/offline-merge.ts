import { render } from 'factweave/prompt'
import { factText } from '../../shared/words.js'
import type { Device } from '../device.js'
import type { Story } from './scene.js'

function dinnerOn({ memory }: Device): string {
  const rivals = memory.conflicts().find(({ key }) => key === 'dinner')?.claims
  return rivals ? `${rivals.map(({ value }) => value).join(' or ')}: you choose` : factText(memory.get('dinner'))
}

export const offlineMerge: Story = {
  title: 'An offline merge',
  steps: [
    'Both devices go offline.',
    'On the phone: a to-do, a walk, dinner at 7.',
    'In the browser: another of each, dinner at 8.',
    'They reconnect. Only dinner needs you.',
  ],
  async play(scene) {
    const [phone, browser] = await scene.openBoth()

    await scene.next()
    phone.setOnline(false)
    browser.setOnline(false)
    await scene.next()
    await scene.say(phone, 'Add oat milk to my list. I walked 4,000 steps. Dinner is at 7 pm.')
    await scene.next()
    await scene.say(browser, 'Add stamps to my list. I walked 1,500 steps. Dinner is at 8 pm.')
    await scene.next()
    await scene.meet(phone, browser)

    const agree = render(phone.memory.pin()).text === render(browser.memory.pin()).text
    return [phone, browser].map((device) => ({
      title: `${device.title}, after the merge`,
      findings: [
        { label: 'todos', value: factText(device.memory.get('todos')), flaw: !agree && 'differs' },
        { label: 'steps', value: factText(device.memory.get('steps')) },
        { label: 'dinner', value: dinnerOn(device) },
      ],
    }))
  },
}
