import {
  type Cursor,
  frontierOf,
  getOrAdd,
  type Ledger,
  RECORD_FORMAT,
  type Replica,
  StoredRecord,
  subjects,
} from '../../core/index.js'
import { PIECE } from '../messages/record-types.js'
import { condemned, type Line, pieceOf } from './pieces.js'

/** One memory in a prompt: the user's, the thread's own, or a shared one. */
export interface Layer {
  readonly level: 'shared' | 'user' | 'thread'
  readonly replica: Replica
  /** The ids of its items are this, then a key. */
  readonly prefix: string
  /** The name of its state vector in `Seen`. Empty unless it is of another space. */
  readonly space: string
  readonly attributes: Readonly<Record<string, string>>
}

export const FACT = 'fact:'

export const userLayer = (replica: Replica): Layer => ({
  level: 'user',
  replica,
  prefix: FACT,
  space: '',
  attributes: {},
})

export function threadLayer(replica: Replica): Layer {
  return { level: 'thread', replica, prefix: 'thread-fact:', space: '', attributes: { scope: 'thread' } }
}

export function sharedLayer(replica: Replica, home: Ledger): Layer {
  const { space } = replica.options
  return {
    level: 'shared',
    replica,
    prefix: `shared:${JSON.stringify([space, replica.scope])}:`,
    space: replica.ledger === home ? '' : JSON.stringify(space),
    attributes: { scope: 'shared', name: replica.scope || space },
  }
}

/** Subjects of another space are kept apart from this one's by a prefix. */
const foreignPrefix = (layer: Layer) => `x${layer.space}:`

/** Stands for a piece in the other space's ledger, which can then say what its markers would do to it. */
const standIn = (subject: string, saw?: readonly string[]) =>
  new StoredRecord(0, 0, { f: RECORD_FORMAT, t: PIECE, about: [subject], saw })

/** What lets erasure find a line about this key. */
export function tagsOf(layer: Layer, key: string): Pick<Line, 'id' | 'about' | 'saw'> {
  const { ledger, scope } = layer.replica
  const id = layer.prefix + key
  const subject = subjects.derived(key, scope)
  if (!layer.space) return { id, about: layer.level === 'thread' ? [subject, subjects.scope(scope)] : [subject] }
  const saw = frontierOf(ledger.erasuresAbout([subject])).sort()
  return { id, about: [foreignPrefix(layer) + subject], saw: saw.length ? saw : undefined }
}

/** The subjects of these records that stand for something in the layer's space which a marker there names. */
export function erasedElsewhere(layer: Layer, records: readonly StoredRecord[]): string[] {
  const other = layer.replica.ledger
  if (!layer.space || !other.records('erase').length) return []
  const prefix = foreignPrefix(layer)
  const foreign = records.flatMap(({ fields: { about = [] } }) => about.filter((one) => one.startsWith(prefix)))
  return [...new Set(foreign)].filter((subject) => other.erasuresAbout([subject.slice(prefix.length)]).length)
}

const checked = new WeakMap<Ledger, WeakMap<Ledger, { markers: number; cursor: Cursor }>>()

/** A marker acts only in its own space. This erases, here, the pieces that repeat what a shared memory has erased. */
export function carryErasures(home: Replica, layer: Layer): void {
  const other = layer.replica.ledger
  const markers = other.records('erase').length
  if (!layer.space || !markers) return
  const cursors = getOrAdd(checked, home.ledger, () => new WeakMap())
  const last = cursors.get(other)
  const records = (last?.markers === markers && last.cursor.advance()) || home.ledger.recordsOf(PIECE)
  const prefix = foreignPrefix(layer)
  const erased = new Set<string>()
  for (const record of records) {
    const subject = record.fields.about?.find((one) => one.startsWith(prefix))
    const piece = subject ? pieceOf(record) : undefined
    if (!subject || !piece || Array.isArray(piece)) continue
    if (!other.isErased(standIn(subject.slice(prefix.length), piece.saw))) continue
    condemned.add(record)
    erased.add(subject)
  }
  if (erased.size) home.commit((draft) => draft.erase([...erased]))
  cursors.set(other, { markers, cursor: home.ledger.cursor() })
}
