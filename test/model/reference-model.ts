// The merge rules, written again from the manual by brute force. It shares no code with packages/.

const RANK = { inferred: 0, observed: 1, stated: 2 }
const COMPETING = ['source', 'latest', 'manual', 'set']

const idParts = (claim) => claim.id.split('.').map((part) => Number.parseInt(part, 36))
const inOrder = (score) => (a, b) => {
  const [x, y] = [score(a), score(b)]
  return x.map((part, index) => part - y[index]).find((difference) => difference) ?? 0
}
const rankOf = (claim) => (claim.rule === 'latest' ? 0 : RANK[claim.source])
const strongest = (claims) => claims.toSorted(inOrder((c) => [rankOf(c), c.saidAt, c.confidence, ...idParts(c)])).at(-1)
const isWindowed = (claim) => claim.from > -Infinity || claim.to < Infinity
const sameCell = (a, b) => a.key === b.key && (a.rule !== 'set' || a.value === b.value)

const erases = (marker, claim) =>
  marker.key === claim.key && (marker.member === undefined || marker.member === claim.value)

/** A claim that did not see a marker that matches it is dead. */
export function survivors(known) {
  const markers = known.filter((event) => event.op === 'erase')
  return known.filter(
    (event) => event.rule && !markers.some((marker) => erases(marker, event) && !event.saw.has(marker)),
  )
}

/** The claim that counts in place of this one: itself, unless an idempotency key says otherwise. */
function counted(claim, claims) {
  if (!claim.once) return claim
  const tries = claims.filter((other) => other.key === claim.key && other.once === claim.once)
  return tries.sort(inOrder((c) => [-RANK[c.source], c.recordedAt, ...idParts(c)]))[0]
}

const targetsOf = (claim, claims) =>
  claim.replaces
    .filter((old) => claims.includes(old))
    .flatMap((old) => [counted(old, claims)].filter(({ source }) => source === old.source))

/** With no time, every claim counts but one with a window replaces nothing. */
function unreplaced(claims, time) {
  const inForce = claims.filter(
    (c) => counted(c, claims) === c && (time === undefined || (c.from <= time && time < c.to)),
  )
  const replacers = inForce.filter((claim) => time !== undefined || !isWindowed(claim))
  return inForce.filter(
    (claim) =>
      !replacers.some(
        (by) => sameCell(by, claim) && rankOf(by) >= rankOf(claim) && targetsOf(by, claims).includes(claim),
      ),
  )
}

/** Completes a new claim with what follows from the events that its writer had read. */
export function write(claim, read) {
  const competes = COMPETING.includes(claim.rule) || claim.op === 'retract'
  const rivals = unreplaced(survivors(read).filter((old) => old.key === claim.key)).filter(
    (old) => competes && sameCell(old, claim) && old.from < claim.to && claim.from < old.to,
  )
  const replaces = rivals.filter(
    (old) =>
      rankOf(old) <= rankOf(claim) && (!claim.dated || old.saidAt <= claim.saidAt || old.saidAt > claim.recordedAt),
  )
  return { ...claim, replaces, yieldsTo: rivals.filter((old) => !replaces.includes(old)), saw: new Set(read) }
}

function contested(claims, time) {
  const heads = unreplaced(claims, time)
  const top = heads.filter((claim) => heads.every((other) => rankOf(other) <= rankOf(claim)))
  const open = top.filter((claim) => !claim.yieldsTo.some((other) => top.includes(other)))
  return { open, isConflict: new Set(open.map((claim) => claim.value)).size > 1 }
}

function manualValue(claims, time) {
  const { open, isConflict } = contested(claims, time)
  if (!isConflict) return strongest(open)?.value
  const descends = (claim, from) => targetsOf(claim, claims).some((parent) => parent === from || descends(parent, from))
  return manualValue(
    claims.filter((old) => open.every((claim) => descends(claim, old))),
    time,
  )
}

export function hasConflict(known, key, time) {
  return contested(
    survivors(known).filter((claim) => claim.key === key),
    time,
  ).isConflict
}

export function expectedValue(known, key, rule, time) {
  const claims = survivors(known).filter((claim) => claim.key === key)
  const heads = unreplaced(claims, time)
  const parts = heads.filter((claim) => claim.op !== 'retract').sort(inOrder((c) => [c.saidAt, ...idParts(c)]))
  const values = parts.map((claim) => claim.value)
  if (rule === 'manual') return manualValue(claims, time)
  if (rule === 'set')
    return [...new Set(values)].filter((v) => strongest(heads.filter((c) => c.value === v)).op === 'add').sort()
  if (rule === 'counter') return values.reduce((sum, value) => sum + value, 0)
  if (rule === 'list') return values
  if (rule === 'max' || rule === 'min') return values.length ? Math[rule](...values) : undefined
  return strongest(heads)?.value
}
