import { factText } from '../../shared/words.js'
import type { Story } from './scene.js'

type Profile = Record<string, unknown>

const SAID = { allergies: 'peanuts', city: 'Lisbon' }

const findings = (profile: Profile) =>
  Object.entries(SAID).map(([label, said]) => ({
    label,
    value: factText(profile[label]),
    flaw: ![profile[label]].flat().includes(said) && `${said} lost`,
  }))

export const staleTab: Story = {
  title: 'The stale tab',
  steps: [
    'A browser tab falls asleep.',
    'On the phone, you mention an allergy.',
    'In the old tab, you say where you live.',
    'The tab wakes up and saves.',
  ],
  async play(scene) {
    const [phone, browser] = await scene.openBoth()
    // The usual way: each device changes the copy that it loaded, and saves all of it.
    const record = (save?: Profile) => scene.post<Profile>('record', { save })

    await scene.next()
    const staleCopy = await record()
    browser.setOnline(false)
    await scene.next()
    await scene.say(phone, `I’m allergic to ${SAID.allergies}.`)
    await record({ ...(await record()), allergies: [SAID.allergies] })
    await scene.next()
    await scene.say(browser, `I live in ${SAID.city}.`)
    await scene.next()
    await record({ ...staleCopy, city: SAID.city })
    await scene.meet(phone, browser)

    return [
      {
        title: 'One record, last save wins',
        how: 'The tab saved its old copy over the phone’s.',
        findings: findings(await record()),
      },
      {
        title: 'factweave',
        how: 'Each fact is saved on its own, and they merge.',
        findings: findings(Object.fromEntries(browser.memory.entries())),
      },
    ]
  },
}
