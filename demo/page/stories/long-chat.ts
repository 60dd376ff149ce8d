import { render, textOf, toText } from 'factweave/prompt'
import { sayToRules } from '../assistant.js'
import { meet, type Story } from './story.js'

const CHAPTERS = [
  ['Call me Sam.', 'I love jazz and hiking.', 'My dog is called Rex.', 'What do you know about me?'],
  ['Remind me to book the vet.', 'I walked 2,200 steps.', 'My sister is called Ana.', 'What’s on my list?'],
  ['I enjoy old films.', 'My birthday is 4 May.', 'What should I cook tonight?', 'I walked 900 steps.'],
]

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
  question: 'New facts, same cache',
  steps: [
    'A model charges far less for text that it has just read.',
    'On the phone, you share one fact after another.',
    'You carry on in the browser.',
    'Then on the phone again. Did the discount hold?',
  ],
  async play({ phone, browser, next, show }) {
    const actual: string[] = []
    const onTop: string[] = []
    await next()
    show('prompt')
    for (const [index, lines] of CHAPTERS.entries()) {
      await next()
      await meet(phone, browser)
      for (const line of lines) {
        const turn = await sayToRules(index % 2 ? browser : phone, line)
        actual.push(toText(turn))
        onTop.push([render(turn.view).text, ...turn.conversation.map(textOf)].join('\n'))
      }
    }
    return [
      {
        title: 'Memory at the top of the prompt',
        how: 'A new fact changes how the request begins.',
        findings: extensions(onTop),
      },
      { title: 'factweave', how: 'A new fact goes at the end, beside its turn.', findings: extensions(actual) },
    ]
  },
}
