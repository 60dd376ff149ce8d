import { fail, type Pin, quote } from '../../core/index.js'
import { bestOverlays, type Overlay } from '../conversation/summaries.js'
import { openCalls } from '../conversation/tool-pairs.js'
import type { Transcript } from '../conversation/transcript.js'
import type { PinnedLayer } from '../journal/changes.js'
import type { Sources } from '../journal/plan.js'
import { digest } from '../messages/digest.js'
import { setFilter } from '../render/filter.js'
import { checkBudget } from '../render/tokens.js'
import type { PrepareOptions } from '../types.js'
import type { Setting } from './assemble.js'
import { keysWrittenBy } from './demands.js'
import { catchUpOnErasures, type ThreadState, transcriptOf } from './thread-state.js'

/** All that one try at a turn is made from, as it was at one moment. */
export interface TurnInput {
  readonly thread: ThreadState
  readonly options: PrepareOptions
  readonly setting: Setting
  readonly sources: Sources
  /** The user's memory. */
  readonly view: Pin
  readonly transcript: Transcript
  readonly overlays: readonly Overlay[]
  readonly fingerprint: { setup: string; tools: string | undefined }
}

export function readInput(
  thread: ThreadState,
  options: PrepareOptions,
  setting: Setting,
  commits: readonly string[],
): TurnInput {
  catchUpOnErasures(thread)
  const asOf = thread.replica.now()
  const layers = thread.layers.map((layer) => {
    const admits = (layer.level === 'user' && options.filter) || (() => true)
    const written = [...keysWrittenBy(layer.replica, layer.space ? [] : commits)]
    return { layer, view: layer.replica.pin({ asOf }), admits, demanded: new Set(written.filter((key) => admits(key))) }
  })
  const user = layers.find(({ layer }) => layer.level === 'user') as PinnedLayer
  setFilter(user.view, options.filter)
  const sources = { layers, user, commits, budget: checkBudget(options.tokenBudget), count: setting.count }
  const transcript = transcriptOf(thread, options.messages)
  const [open] = openCalls(transcript.messages).calls
  if (open) fail('invalid_argument', `The tool call ${quote(open.id)} has no result yet. Add its result, then prepare.`)
  const overlays = bestOverlays(thread.replica.ledger, thread.id, transcript)
  const shared = thread.layers.flatMap(({ level, prefix, cipher }) =>
    level === 'shared' ? (cipher?.seal(prefix) ?? prefix) : [],
  )
  const fingerprint = {
    setup: digest([setting.instructions, ...shared, ...(setting.dates ? ['dates'] : [])].join('\0')),
    tools: setting.tools.length ? digest(JSON.stringify(setting.tools)) : undefined,
  }
  return { thread, options, setting, sources, view: user.view, transcript, overlays, fingerprint }
}
