import {
  type Draft,
  fail,
  isId,
  isObject,
  type Ledger,
  memoize,
  type Pin,
  type Replica,
  type StoredRecord,
} from '../../core/index.js'
import { digest } from '../messages/digest.js'
import { PIECE } from '../messages/record-types.js'
import { idFrom, isRefs, nextPosition, refTo } from '../messages/refs.js'
import type { Cipher } from './cipher.js'

/** Rendered text, as a piece stores it. The lines of a block are joined by line breaks. */
export interface Line {
  readonly text: string
  /** The item that it shows, such as `fact:city`. Tags and headings have none. */
  readonly id?: string | undefined
  /** `guess`: the item's unconfirmed part. `gone`: says that the item is no more. */
  readonly role?: 'guess' | 'gone' | undefined
  /** On a line that tells only a difference: the digest of what the item's whole lines would now be. */
  readonly sum?: string | undefined
  /** For an item of another space: the erase markers over there that its writer had seen. */
  readonly saw?: readonly string[] | undefined
  /** Continues the piece before it, with no break. */
  readonly more?: true | undefined
  readonly about?: readonly string[] | undefined
  /** It is stored sealed, all but its `about`. */
  readonly private?: true | undefined
  /** Set on such a line as it is stored. Its `text` is then empty. */
  readonly sealed?: string | undefined
}

/** At up to six bytes of JSON each, this many code units fit a record with room to spare. */
const UNITS_PER_PIECE = 100_000
const UNITS_PER_COMMIT = 2_000_000
const FAN_OUT = 5
const WIDEST = 32
/** Bounds on reading, as any peer may have written a piece that names itself. */
const DEEPEST = 40
const MOST_PIECES = 4_000_000

const isOptionalText = (value: unknown) => value === undefined || typeof value === 'string'

function decode(record: StoredRecord): Line | string[] | undefined {
  const { value } = record
  if (record.type !== PIECE) return undefined
  if (isRefs(value)) return value.map((ref) => idFrom(ref, record))
  // With no `text` it is nothing to version 0.1, which then starts from a new snapshot.
  if (isObject(value) && typeof value.sealed === 'string')
    return { text: '', sealed: value.sealed, about: record.fields.about }
  return lineIn(value, record)
}

function lineIn(value: unknown, record: StoredRecord): Line | undefined {
  if (!isObject(value)) return undefined
  const { text, id, sum, saw = [] } = value as Record<string, unknown>
  const isLine =
    typeof text === 'string' && isOptionalText(id) && isOptionalText(sum) && Array.isArray(saw) && saw.every(isId)
  return isLine ? { ...(value as unknown as Line), about: record.fields.about } : undefined
}

/** A line, or the ids of the pieces that it joins. */
export const pieceOf = /* @__PURE__ */ memoize(decode)

const openerOf = /* @__PURE__ */ memoize((cipher: Cipher) =>
  memoize((record: StoredRecord) => lineIn(cipher.open((pieceOf(record) as Line).sealed as string), record)),
)

/** As `pieceOf`, but undefined for a sealed line that cannot be opened. */
export function openPiece(record: StoredRecord, cipher: Cipher | undefined): Line | string[] | undefined {
  const piece = pieceOf(record)
  return piece && 'sealed' in piece ? cipher && openerOf(cipher)(record) : piece
}

/** Pieces that repeat what another space has erased. They are never read again, even if the server refuses their erasure. */
export const condemned = new WeakSet<StoredRecord>()

/** The lines under a piece, or the id of the first one that is missing, unless `skips` lets it go on without that. */
export function readLines(
  ledger: Ledger,
  root: string,
  read: typeof pieceOf,
  skips?: (id: string) => boolean,
): Line[] | string {
  const lines: Line[] = []
  let visits = 0
  const visit = (id: string, depth: number): string | undefined => {
    const record = ledger.get(id)
    const piece = record && !condemned.has(record) ? read(record) : undefined
    if (depth > DEEPEST || ++visits > MOST_PIECES) return id
    if (!piece) return skips?.(id) ? undefined : id
    if (Array.isArray(piece)) {
      for (const child of piece) {
        const missing = visit(child, depth + 1)
        if (missing) return missing
      }
    } else {
      const start = piece.more ? lines.pop() : undefined
      lines.push(start ? { ...start, text: start.text + piece.text } : piece)
    }
    return undefined
  }
  return visit(root, 0) ?? lines
}

function cut(line: Line): Line[] {
  if (line.text.length <= UNITS_PER_PIECE) return [line]
  return Array.from({ length: Math.ceil(line.text.length / UNITS_PER_PIECE) }, (_, index) => ({
    ...line,
    text: line.text.slice(index * UNITS_PER_PIECE, (index + 1) * UNITS_PER_PIECE),
    more: index ? true : undefined,
  }))
}

const sameList = (a: readonly string[] = [], b: readonly string[] = []) =>
  a.length === b.length && a.every((item, index) => item === b[index])

function samePiece(a: Line | string[] | undefined, b: Line | string[]): boolean {
  if (!a || Array.isArray(a) || Array.isArray(b)) return Array.isArray(a) && Array.isArray(b) && sameList(a, b)
  const isSame = a.text === b.text && a.id === b.id && a.role === b.role && a.sum === b.sum && a.more === b.more
  return isSame && a.sealed === b.sealed && sameList(a.about, b.about) && sameList(a.saw, b.saw)
}

/**
 * Stores lines as a tree of pieces, reusing any that the space has. Nodes end where an item's name
 * says so, not at a count, so one changed fact costs one line and the few nodes above it. Pieces name
 * each other by id: a digest kept outside a piece would outlive its erasure, and confirm a guess.
 */
export class PieceWriter {
  private readonly draft: Draft
  private readonly cipher: Cipher | undefined
  private readonly staged = new Map<string, StoredRecord>()

  constructor(draft: Draft, cipher: Cipher | undefined) {
    this.draft = draft
    this.cipher = cipher
  }

  /** The id of the root, or undefined for no lines. */
  write(lines: readonly Line[]): string | undefined {
    let level = lines.flatMap(cut).map((line) => ({
      id: this.put(line),
      edge: Number.parseInt(digest(this.nameOf(line)).slice(-6), 36),
    }))
    while (level.length > 1) {
      const above: typeof level = []
      let ids: string[] = []
      level.forEach(({ id, edge }, index) => {
        const size = ids.push(id)
        const isEdge = level.length > FAN_OUT * 2 && ((size > 1 && edge % FAN_OUT === 0) || size === WIDEST)
        if (!isEdge && index < level.length - 1) return
        above.push({ id: size > 1 ? this.put(ids) : id, edge: Math.floor(edge / FAN_OUT) })
        ids = []
      })
      level = above
    }
    return level[0]?.id
  }

  put(given: Line | string[]): string {
    const { draft } = this
    const piece = Array.isArray(given) || !given.private ? given : this.seal(given)
    const topic = digest(Array.isArray(piece) ? piece.join() : (piece.sealed ?? piece.text)).slice(-6)
    const isCopy = (record: StoredRecord | undefined) =>
      record && !condemned.has(record) && samePiece(pieceOf(record), piece)
    const known = draft.basis.replica.ledger.records(PIECE, topic).find(isCopy) ?? this.staged.get(topic)
    if (known && isCopy(known)) return known.id
    let record: StoredRecord
    if (Array.isArray(piece)) {
      const from = nextPosition(draft)
      record = draft.record(
        PIECE,
        piece.map((id) => refTo(id, from)),
        { topic },
      )
    } else {
      const { about, sealed, ...value } = piece
      record = draft.record(PIECE, sealed ? { sealed } : value, { topic, about: about?.length ? about : undefined })
    }
    this.staged.set(topic, record)
    return record.id
  }

  /** Devices see where nodes end, which must not let them test a guess at a private name. */
  private nameOf({ id, text, private: isPrivate }: Line): string {
    return (isPrivate && this.cipher?.seal(id ?? text)) || (id ?? text)
  }

  private seal({ text, id, role, sum, saw, more, about }: Line): Line {
    const cipher = this.cipher ?? fail('forbidden', 'Private context cannot be stored without its key.')
    return { text: '', sealed: cipher.seal({ text, id, role, sum, saw, more, private: true }), about }
  }
}

/** Stores the lines of a very large text ahead, in commits of their own, so that the entry's commit stays within its limit. */
export function storeAhead(replica: Replica, view: Pin, lines: readonly Line[], cipher: Cipher | undefined): void {
  let batch: Line[] = []
  let units = 0
  for (const line of lines.flatMap(cut)) {
    batch.push(line)
    units += line.text.length + 3 * (line.id?.length ?? 0) + 50
    if (units < UNITS_PER_COMMIT) continue
    replica.commit(
      (draft) => {
        const writer = new PieceWriter(draft, cipher)
        for (const one of batch) writer.put(one)
      },
      { basedOn: view },
    )
    batch = []
    units = 0
  }
}
