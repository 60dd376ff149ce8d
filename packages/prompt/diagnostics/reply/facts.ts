// Sets the lines of one fact against its memory, as that was then and as it is now.

import { canonicalJson, type Json, type Pin, type StoredRecord, sameJson } from '../../../core/index.js'
import { isShownAs } from '../../journal/changes.js'
import { FACT, type Layer, THREAD_FACT } from '../../journal/layers.js'
import { renamedTo } from '../../journal/renamed.js'
import { factOf } from '../../render/fact.js'
import { claimsBehind, describeClaims, type OnAbsent, whyEnded } from './claims.js'
import type { PastRequest, Told } from './request.js'
import { valueIn } from './shown-value.js'
import type { ShownFact } from './types.js'

/** What one request is explained against. */
export interface Present {
  /** The thread's space. */
  readonly space: string
  /** The handle's layers but the private ones, each with a view of it as it is now. */
  readonly views: ReadonlyMap<Layer, Pin>
  readonly onAbsent: OnAbsent
}

const SHARED_ID = /^shared:\[("(?:[^"\\]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"),"(?:[^"\\]|\\.)*"\]:/

/** Undefined for a line that is not a fact's. */
function placeOf(id: string, home: string) {
  if (id.startsWith(FACT)) return { scope: 'user' as const, space: home, prefix: FACT }
  if (id.startsWith(THREAD_FACT)) return { scope: 'thread' as const, space: home, prefix: THREAD_FACT }
  const [prefix, space] = SHARED_ID.exec(id) ?? []
  return prefix && space ? { scope: 'shared' as const, space: JSON.parse(space) as string, prefix } : undefined
}

/** Of a view that no longer gives what was shown, the claims that still account for some of it. */
function survivors(view: Pin, key: string, value: Json | undefined): StoredRecord[] {
  const kind = view.schema.declarationOf(key)?.kind
  const parts = (kind === 'set' || kind === 'list') && Array.isArray(value) ? value : [value ?? null]
  const shown = new Set(parts.map((part) => canonicalJson(part)))
  return claimsBehind(view, key).filter((claim) => shown.has(canonicalJson(claim.value ?? null)))
}

export function describeFact(
  id: string,
  { lines, via, at }: Told,
  request: PastRequest,
  { space: home, views, onAbsent }: Present,
): Omit<ShownFact, 'steps'> | undefined {
  const place = placeOf(id, home)
  if (!place) return undefined
  const { scope, space, prefix } = place
  const name = id.slice(prefix.length)
  const [layer, now] = [...views].find(([one]) => one.prefix === prefix) ?? []
  const key = (layer && renamedTo(layer.replica, name)) ?? name
  const shown = { key, scope, space, text: lines.map((line) => line.text).join('\n'), via }
  const declaration = now?.schema.declarationOf(key)
  if (!layer || !now || !declaration)
    return { ...shown, value: valueIn(name, lines, false), claims: [], status: 'unknown', current: undefined }

  const latest = lines[lines.length - 1]?.sum ? lines.slice(-1) : lines
  const gives = (view: Pin) => isShownAs(latest, factOf(view, key)?.named(name))
  // A request can repeat a line that its own device could not read, and the view that wrote the line then tells more.
  const then = gives(request.viewOf(layer)) ? request.viewOf(layer) : request.viewOf(layer, at)
  const isExact = gives(then)
  const plainValue = (view: Pin) => (factOf(view, key)?.content.dispute ? undefined : view.state(key)?.value)
  const value = isExact ? plainValue(then) : valueIn(name, lines, declaration.kind === 'set')
  const claims = isExact ? claimsBehind(then, key) : survivors(then, key, value)
  const isSame = gives(now) || (value !== undefined && sameJson(value, plainValue(now)))
  const isBehind = !isExact && request.isAhead(then)
  return {
    ...shown,
    value,
    claims: describeClaims(key, claims, { then, now, onAbsent }),
    status: isSame ? 'current' : isBehind ? 'unknown' : whyEnded(key, claims, then, now),
    current: now.get(key),
  }
}
