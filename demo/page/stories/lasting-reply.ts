import { loadThread, textOf } from 'factweave/prompt'
import { FIRST_THREAD } from '../../shared/schema.js'
import { wordsIn } from '../../shared/words.js'
import type { Scene, Story } from './scene.js'

const QUESTION = 'Tell me how you work.'
/** How many words into the reply each thing happens. */
const TAB_CLOSES_AT = 15
const WORKER_STOPS_AT = 35

/** Asks the same model the usual way. The function that it gives closes the tab, and returns what had arrived. */
async function askPlainly(scene: Scene): Promise<() => string> {
  const tab = new AbortController()
  const { body } = await scene.fetch('plain-reply', { question: QUESTION }, tab.signal)
  let text = ''
  const page = new WritableStream<string>({
    write(piece) {
      text += piece
    },
  })
  body
    ?.pipeThrough(new TextDecoderStream())
    .pipeTo(page)
    .catch(() => {})
  return () => {
    tab.abort()
    return text
  }
}

export const lastingReply: Story = {
  title: 'A lasting reply',
  steps: [
    'You ask in the browser. Both devices watch.',
    'You close the tab. The phone reads on.',
    'The worker is shut down. Another takes over.',
    'You open the tab again.',
  ],
  async play(scene) {
    const [phone, browser] = await scene.openBoth()
    const watched = await loadThread(phone.memory, FIRST_THREAD)
    const workers = new Set<string>()
    watched.subscribe(() => watched.live?.by && workers.add(watched.live.by))
    const replies = () => watched.messages.filter(({ role }) => role === 'assistant')
    const streamed = () => wordsIn(watched.live?.parts.map((part) => ('text' in part ? part.text : '')).join('') ?? '')
    const reach = (words: number) => scene.until(() => streamed().length >= words || replies().length)

    await scene.next()
    const closePlainTab = await askPlainly(scene)
    await browser.ask(await loadThread(browser.memory, FIRST_THREAD), QUESTION)
    await reach(TAB_CLOSES_AT)
    await scene.next({ atOnce: true })
    const cut = wordsIn(closePlainTab()).length
    await scene.close(browser, 'This tab is closed.')
    await reach(WORKER_STOPS_AT)
    await scene.next({ atOnce: true })
    await scene.post('replace-worker')
    await scene.until(() => replies().length)
    await scene.next({ atOnce: true })
    const reopened = await scene.open('browser')
    await scene.meet(reopened)

    const { messages } = await loadThread(reopened.memory, FIRST_THREAD)
    const kept = messages.filter(({ role }) => role === 'assistant').flatMap((reply) => wordsIn(textOf(reply))).length
    const whole = wordsIn(replies().map(textOf).join(' ')).length
    const words = (count: number) => ({
      label: 'reply',
      value: `${count} of ${whole} words`,
      flaw: count < whole && 'cut off',
    })
    return [
      { title: 'A reply tied to its request', how: 'It ends when the tab that asked does.', findings: [words(cut)] },
      {
        title: 'factweave',
        how: 'The reply belongs to the conversation.',
        findings: [words(kept), { label: 'written by', value: [...workers].join(', then ') }],
      },
    ]
  },
}
