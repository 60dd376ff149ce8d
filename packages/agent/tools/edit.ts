import { fail, memoize, type Pin } from '../../core/index.js'
import { inertJson } from '../../prompt/index.js'
import { ask, type OpenBlock, textOfBlock } from '../blocks/index.js'
import { lineAfter, replaceIn, withLines, withReplacement } from '../text/index.js'
import { type Arguments, type Call, stageDone, type Tool, wasDone, wasWritten } from './call.js'
import { distinctIdOf } from './call-token.js'
import { blockOf } from './find.js'
import { writableKey } from './keys.js'

const DONE = 'Edited.'

/** What the model knows of each text in one turn: what it was shown, and then its own edits. */
export const knownAt = /* @__PURE__ */ memoize(() => ({
  views: new Map<string, Pin>(),
  texts: new Map<OpenBlock, string>(),
}))

/** Undoes what the prompt did to the text that the model copied: the escape of `<`, line endings and the indent. */
function asWritten({ target, text }: Arguments, read: string): [target: string, text: string] {
  const restore = (copied: string) => {
    const bare = read.includes('\\u003c') ? copied : copied.replace(/\\u003c/g, '<')
    return read.includes('\r\n') ? bare.replace(/\r?\n/g, '\r\n') : bare
  }
  const dedent = (copied: string) => copied.replace(/^ {2}/gm, '')
  if (target && read.includes(target)) return [target, restore(text)]
  const isIndented = !read.includes(restore(target)) && read.includes(restore(dedent(target)))
  return isIndented ? [restore(dedent(target)), restore(dedent(text))] : [restore(target), restore(text)]
}

function edited(args: Arguments, read: string): string {
  const [target, text] = asWritten(args, read)
  if (args.action === 'rewrite') return text
  if (args.action === 'replace') return withReplacement(read, target, text, args.block)
  if (args.action !== 'insert') fail('invalid_argument', 'The action must be "insert", "replace" or "rewrite".')
  return withLines(read, text, target ? lineAfter(read, target, args.block) : undefined)
}

/** A merge can take a block past its budget. An edit that does not make that worse goes through. */
function checkSize({ countTokens }: Call, block: OpenBlock | undefined, now: string, read: string, next: string): void {
  if (!block) return
  const growth = countTokens(next) - countTokens(read)
  const size = countTokens(now) + growth
  if (growth > 0 && size > block.maxTokens) {
    fail(
      'over_budget',
      `Not applied: "${block.name}" would take ${size} tokens, and may take ${block.maxTokens}. Shorten or remove something.`,
    )
  }
}

function editSynced(args: Arguments, call: Call, key: string, block?: OpenBlock): string {
  const { replica, token } = call
  if (wasWritten(call, key)) return DONE
  const { views } = knownAt(call.view)
  const basedOn = views.get(key) ?? call.view
  const textAt = (view: Pin) => (view.get(key) as string | undefined) ?? ''
  const read = textAt(basedOn)
  const next = edited(args, read)
  checkSize(call, block, textAt(replica.pin()), read, next)
  const wasCurrent = basedOn.isCurrentFor(key)
  const { outranked } = replica.commit(
    (draft) => (args.action === 'replace' ? replaceIn(draft, key, ...asWritten(args, read)) : draft.set(key, next)),
    { source: 'inferred', basedOn, idempotencyKey: token },
  )
  if (outranked.length) fail('refused', `Not applied: ${inertJson(args.block)} was erased after this turn began.`)
  if (wasCurrent) views.set(key, replica.pin())
  const state = replica.pin().state(key)
  return state?.declaration.rule.conflict?.(state)
    ? `${DONE} Someone changed the same lines, so both versions are there. Keep one when you see them.`
    : DONE
}

/** A provider holds one string and cannot merge, so a rewrite of what has changed since it was shown is refused. */
async function editProvided(args: Arguments, call: Call, block: OpenBlock): Promise<string> {
  if (wasDone(call)) return DONE
  const { texts } = knownAt(call.view)
  const read = (await textOfBlock(block, call)) ?? ''
  const wasCurrent = (texts.get(block) ?? read) === read
  if (args.action === 'rewrite' && !wasCurrent) {
    fail('stale_read', `Not applied: "${block.name}" has changed since you read it. Read it again.`)
  }
  const next = edited(args, read)
  checkSize(call, block, read, read, next)
  const callId = distinctIdOf(call.turn, call.id, call.token)
  await ask(block, call, (provider, context) => provider.set?.(next, { ...context, callId }))
  if (wasCurrent) texts.set(block, next)
  call.replica.commit((draft) => stageDone(draft, call))
  return DONE
}

/** Parallel calls take turns at a provider, or the last to finish would undo the others. */
const queues = new WeakMap<object, Promise<unknown>>()

export const edit: Tool = (args, call) => {
  const name = args.block
  const isKey =
    !call.blocks.some((block) => block.name === name) &&
    call.admits(name) &&
    call.view.schema.declarationOf(name)?.kind === 'text'
  if (isKey && writableKey(call, name)) return editSynced(args, call, name)
  const block = blockOf(call, 'writable', name)
  if (block.synced) return editSynced(args, call, block.synced, block)
  const run = () => editProvided(args, call, block)
  const result = queues.get(block.provider)?.then(run, run) ?? run()
  queues.set(block.provider, result)
  return result
}
