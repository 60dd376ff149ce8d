import { extract } from '../../shared/extract.js'
import { factText } from '../../shared/reply.js'
import { post } from '../api.js'
import { sayToRules } from '../assistant.js'
import { CITIES, meet, type Story, unused } from './story.js'

type Profile = Record<string, unknown>

/** The usual way: change the copy that this device loaded, then save all of it. */
function edited(profile: Profile, text: string): Profile {
  const next = { ...profile }
  for (const edit of extract(text)) {
    if (edit.op === 'set') next[edit.key] = edit.value
    if (edit.op === 'add') next[edit.key] = [next[edit.key] ?? [], edit.value].flat()
  }
  return next
}

export const staleTab: Story = {
  title: 'The stale tab',
  question: 'An old tab saves last',
  steps: [
    'A browser tab falls asleep.',
    'On the phone, you mention an allergy.',
    'In the old tab, you say where you live.',
    'The tab wakes up and saves.',
  ],
  async play({ phone, browser, next }) {
    const { space } = phone.memory
    const record = (save?: Profile) => post<Profile>('record', { space, save })
    const allergy = unused(['peanuts', 'shellfish', 'sesame', 'kiwi', 'celery'], phone.memory.get('allergies'))
    const city = unused(CITIES, phone.memory.get('city'))
    const [onPhone, inTab] = [`I’m allergic to ${allergy}.`, `I live in ${city}.`]
    // After many replays memory holds them all, and the record would have nothing to lose.
    if (phone.memory.get('allergies').includes(allergy)) {
      phone.memory.remove('allergies', allergy)
      await meet(phone, browser)
    }
    await record(Object.fromEntries(phone.memory.entries()))

    await next()
    const staleCopy = await record()
    browser.setOnline(false)
    await next()
    await sayToRules(phone, onPhone)
    await record(edited(await record(), onPhone))
    await next()
    await sayToRules(browser, inTab)
    await next()
    await record(edited(staleCopy, inTab))
    await meet(phone, browser)

    const findings = (profile: Profile) =>
      Object.entries({ allergies: allergy, city }).map(([label, said]) => ({
        label,
        value: factText(profile[label]),
        flaw: ![profile[label]].flat().includes(said) && `${said} lost`,
      }))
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
