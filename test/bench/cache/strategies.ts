import { isDeepStrictEqual } from 'node:util'
import { openMemory } from '../../../packages/index.js'
import { openThread, render } from '../../../packages/prompt/public.js'
import { comparable, readInto } from '../../prompt/beliefs.js'
import { applyOps, INSTRUCTIONS, schema, threadsOf } from './timelines.js'

const marked = (block) => ({ ...block, breakpoint: true })
const system = (...texts) => texts.filter(Boolean).map((text) => marked({ role: 'system', text }))

/** The baselines get the same breakpoints as factweave: at this request's end, and at the end of the one before. */
function withMarks(history, previousEnd) {
  return history.map((block, index) =>
    index === history.length - 1 || index === previousEnd - 1 ? marked(block) : block,
  )
}

function blocksOf(turn) {
  return [
    ...turn.system.map(({ text, breakpoint }) => ({ role: 'system', text, breakpoint })),
    ...turn.messages.flatMap(({ role, content, breakpoint }) =>
      content.map(({ text }, index) => ({ role, text, breakpoint: breakpoint && index === content.length - 1 })),
    ),
  ]
}

/** Reads each request's memory blocks as a model would. A request that repeats the last one's blocks is not read again. */
function staleness() {
  let last = { texts: [], truth: undefined, isStale: false }
  return (blocks, truth, entries) => {
    const texts = blocks.map(({ text }) => text).filter((text) => text.startsWith('<memory'))
    if (truth === last.truth && isDeepStrictEqual(texts, last.texts)) return last.isStale
    const isStale = !isDeepStrictEqual(comparable(texts.reduce(readInto, new Map())), comparable(entries()))
    last = { texts, truth, isStale }
    return isStale
  }
}

/** Replays a timeline, and yields at each user message the request that each strategy would send. */
export async function* requestsOf(timeline, per) {
  let now = 0
  const memory = await openMemory({ schema, space: 'bench', source: 'stated', now: () => now })
  const isStale = staleness()
  let current = ''
  for (const [id, messages] of threadsOf(timeline, per)) {
    const thread = openThread(memory, id)
    const history = []
    const reminded = []
    const ends = { history: 0, reminded: 0 }
    let frozen
    let told
    for (const { role, text, at, ops } of messages) {
      now = Date.parse(at)
      thread.append({ role, content: text }, { facts: (tx) => applyOps(tx, ops) })
      if (ops?.length) current = render(memory.pin()).text
      if (role === 'user') {
        frozen ??= current
        if (told !== undefined && told !== current) reminded.push({ role, text: current })
        told = current
      }
      history.push({ role, text })
      reminded.push({ role, text })
      if (role !== 'user') continue
      const turn = await thread.prepare({ instructions: INSTRUCTIONS })
      const ours = blocksOf(turn)
      const said = withMarks(history, ends.history)
      yield {
        now,
        rebase: turn.rebase,
        stale: { frozen: frozen !== current, factweave: isStale(ours, current, memory.entries) },
        requests: {
          'memory on top': [...system(INSTRUCTIONS, current), ...said],
          'memory at the tail': [...system(INSTRUCTIONS), ...said, ...(current ? [{ role, text: current }] : [])],
          frozen: [...system(INSTRUCTIONS, frozen), ...said],
          'frozen + reminders': [...system(INSTRUCTIONS, frozen), ...withMarks(reminded, ends.reminded)],
          factweave: ours,
        },
      }
      Object.assign(ends, { history: history.length, reminded: reminded.length })
    }
  }
  await memory.close()
}
