// How a turn's `filter` reaches the tools, blocks and recall that work on its view.

import { getOrAdd } from '../../core/index.js'
import type { ToolDefinition } from '../messages/message.js'

export type KeyFilter = (key: string) => boolean

export const EVERY_KEY: KeyFilter = () => true

let isAskingForApp = false

/**
 * A filter for keys that are shown in some other way, as a block's are, and so are not hidden. An app may call it
 * from a filter of its own. To learn what that one hides for the app's own reasons, this admits every key meanwhile.
 */
export const shownElsewhere =
  (isElsewhere: KeyFilter): KeyFilter =>
  (key) =>
    isAskingForApp || !isElsewhere(key)

function appsPartOf(filter: KeyFilter): KeyFilter {
  return (key) => {
    const before = isAskingForApp
    isAskingForApp = true
    try {
      return filter(key)
    } finally {
      isAskingForApp = before
    }
  }
}

const filters = new WeakMap<object, KeyFilter>()

/** The view must be one turn's own. */
export function setFilter(view: object, filter: KeyFilter | undefined): void {
  if (filter) filters.set(view, appsPartOf(filter))
}

/** Which keys the model that is shown this view may know of. */
export const filterOf = (view: object | undefined): KeyFilter => (view && filters.get(view)) ?? EVERY_KEY

type Narrow = (admits: KeyFilter) => readonly ToolDefinition[]

const narrowers = new WeakMap<ToolDefinition, Narrow>()

/** For tools whose definitions name keys: `narrow` defines them again for fewer, without those that have no use left. */
export function narrowWith(tools: readonly ToolDefinition[], narrow: Narrow): void {
  for (const tool of tools) narrowers.set(tool, narrow)
}

/** The tools as a model under this filter may see them. */
export function toolsUnder(tools: readonly ToolDefinition[], filter: KeyFilter | undefined): readonly ToolDefinition[] {
  if (!filter) return tools
  const narrowed = new Map<Narrow, readonly ToolDefinition[]>()
  return tools.flatMap((tool) => {
    const narrow = narrowers.get(tool)
    if (!narrow) return tool
    const all = getOrAdd(narrowed, narrow, () => narrow(appsPartOf(filter)))
    return all.find(({ name }) => name === tool.name) ?? []
  })
}
