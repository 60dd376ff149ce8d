import { loadThread, render, type Turn, toText } from 'factweave/prompt'
import { FIRST_THREAD } from '../../shared/schema.js'
import type { Story } from './scene.js'

const CHAPTERS = [
  ['Call me Sam.', 'I love jazz and hiking.', 'My dog is called Rex.'],
  ['Remind me to book the vet.', 'I walked 2,200 steps.', 'What’s on my list?'],
  ['My birthday is 4 May.', 'What should I cook tonight?', 'I walked 900 steps.'],
]

const withMemoryOnTop = ({ view, conversation }: Turn) =>
  [render(view).text, ...conversation.map(({ content }) => JSON.stringify(content))].join('\n')

/** How many requests begin with all of the one before, which is what a provider's cache needs. */
function extensions(requests: readonly string[]) {
  const count = requests.slice(1).filter((request, index) => request.startsWith(requests[index] as string)).length
  const misses = requests.length - 1 - count
  return [
    { label: 'cache hits', value: `${count} of ${requests.length - 1} follow-ups` },
    { label: 'misses', value: misses ? '' : 'none', flaw: misses > 0 && `${misses} at full price` },
  ]
}

export const longChat: Story = {
  title: 'A long chat',
  steps: [
    'A model charges far less for text that it has just read.',
    'On the phone, you share one fact after another.',
    'You carry on in the browser.',
    'Then on the phone again. Did the discount hold?',
  ],
  async play(scene) {
    const [phone, browser] = await scene.openBoth()
    const turns: Turn[] = []
    const stop = scene.requests.subscribe((turn) => turns.push(turn))

    await scene.next()
    scene.show('prompt')
    for (const [index, lines] of CHAPTERS.entries()) {
      await scene.next()
      await scene.meet(phone, browser)
      for (const line of lines) await scene.say(index % 2 ? browser : phone, line)
    }
    // Each of the assistant's messages answers one request.
    const { messages } = await loadThread(phone.memory, FIRST_THREAD)
    await scene.until(() => turns.length === messages.filter(({ role }) => role === 'assistant').length)
    stop()

    return [
      {
        title: 'Memory at the top of the prompt',
        how: 'A new fact changes how the request begins.',
        findings: extensions(turns.map(withMemoryOnTop)),
      },
      {
        title: 'factweave',
        how: 'A new fact goes at the end, beside its turn.',
        findings: extensions(turns.map((turn) => toText(turn))),
      },
    ]
  },
}
