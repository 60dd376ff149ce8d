import { fail, getOrAdd } from '../../core/index.js'
import type { Message, Part, ToolCallPart } from '../../prompt/index.js'
import { itemsOfBlock } from '../blocks/index.js'
import { argumentsOf, type Tool } from './call.js'
import { blockOf } from './find.js'
import { shortJson } from './writes.js'

/**
 * The loaded items of each block, read from the calls that succeeded along a path. So it needs no record of its own:
 * it syncs with the messages, and an edit or a regeneration that leaves a call behind leaves its effect behind too.
 */
export function loadedIn(messages: readonly Message[], prefix: string): Map<string, Set<string>> {
  const loaded = new Map<string, Set<string>>()
  const calls = new Map<string, ToolCallPart>()
  const [loadName, unloadName] = [`${prefix}load`, `${prefix}unload`]
  const read = (part: Part) => {
    if (part.type === 'tool-call') {
      if (part.name === loadName || part.name === unloadName) calls.set(part.id, part)
      else calls.delete(part.id)
    }
    const call = part.type === 'tool-result' && !part.isError ? calls.get(part.id) : undefined
    const args = call && argumentsOf(call.input)
    if (!args) return
    const items = getOrAdd(loaded, args.block, () => new Set())
    if (call.name === loadName) items.add(args.name)
    else items.delete(args.name)
  }
  // Every turn comes here with the whole thread, so nothing is allocated for a message.
  for (const { content } of messages) if (typeof content !== 'string') for (const part of content) read(part)
  return loaded
}

export const load: Tool = async ({ block, name }, call) => {
  const items = await itemsOfBlock(blockOf(call, 'loadable', block), call)
  if (!items.some((item) => item.name === name)) {
    fail('not_found', `The block "${block}" lists no ${shortJson(name)}. Copy a name from its list.`)
  }
  return 'Loaded. It is shown in a <loaded> section until you unload it.'
}

export const unload: Tool = ({ block }, call) => {
  blockOf(call, 'loadable', block)
  return 'Unloaded.'
}
