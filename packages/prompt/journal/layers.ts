import {
  type Cursor,
  fail,
  frontierOf,
  getOrAdd,
  isObject,
  type Ledger,
  type Memory,
  quote,
  RECORD_FORMAT,
  type Replica,
  replicaOf,
  StoredRecord,
  subjects,
} from '../../core/index.js'
import { PIECE } from '../messages/record-types.js'
import type { SharedMemory } from '../types.js'
import type { Cipher } from './cipher.js'
import { condemned, type Line, openPiece } from './pieces.js'

/** One memory in a prompt: the user's, the thread's own, or a shared one. */
export interface Layer {
  readonly level: 'shared' | 'user' | 'thread'
  readonly replica: Replica
  /** The ids of its items are this, then a key. */
  readonly prefix: string
  /** The name of its state vector in `Seen`. Empty unless it is of another space. */
  readonly space: string
  readonly attributes: Readonly<Record<string, string>>
  readonly isPrivate?: boolean | undefined
  /** A private layer is used only once it has this. */
  readonly cipher?: Cipher | undefined
}

export const FACT = 'fact:'
export const THREAD_FACT = 'thread-fact:'

export const userLayer = (replica: Replica): Layer => ({
  level: 'user',
  replica,
  prefix: FACT,
  space: '',
  attributes: {},
})

export function threadLayer(replica: Replica): Layer {
  return { level: 'thread', replica, prefix: THREAD_FACT, space: '', attributes: { scope: 'thread' } }
}

function sharedLayer(replica: Replica, home: Ledger, isPrivate = false): Layer {
  const { space } = replica.options
  if (isPrivate && replica.ledger === home)
    fail('invalid_argument', "A memory in the thread's own space cannot be private, as its devices hold all of that.")
  return {
    level: 'shared',
    replica,
    isPrivate,
    prefix: `${isPrivate ? 'private' : 'shared'}:${JSON.stringify([space, replica.scope])}:`,
    space: replica.ledger === home ? '' : JSON.stringify(space),
    attributes: { scope: 'shared', name: replica.scope || space },
  }
}

export function sharedLayers(
  { ledger }: Replica,
  given: readonly SharedMemory[],
  before: readonly Layer[] = [],
): Layer[] {
  if (!Array.isArray(given)) fail('invalid_argument', 'shared must be a list of memories.')
  const layerOf = (one: SharedMemory) => {
    if (!isObject(one) || !('private' in one || 'memory' in one)) return sharedLayer(replicaOf(one as Memory), ledger)
    const { memory, private: isPrivate } = one as { memory?: Memory; private?: unknown }
    if (typeof isPrivate !== 'boolean' || !memory)
      fail('invalid_argument', 'To mark a shared memory, give { memory, private: true }.')
    return sharedLayer(replicaOf(memory), ledger, isPrivate)
  }
  const layers = before.concat(given.map(layerOf))
  const names = layers.map(({ replica }) => JSON.stringify([replica.options.space, replica.scope]))
  const twice = layers.find((_, index) => names.indexOf(names[index] as string) < index)
  if (twice) fail('invalid_argument', `The space ${quote(twice.replica.options.space)} is in \`shared\` twice.`)
  return layers
}

/** A journal names the space and its keys where devices can read them, so those names are sealed too. */
export const sealedLayer = (layer: Layer, cipher: Cipher): Layer => ({
  ...layer,
  cipher,
  space: JSON.stringify(cipher.seal(layer.space)),
})

/** Subjects of another space are kept apart from this one's by a prefix. */
const foreignPrefix = (layer: Layer) => `x${layer.space}:`

/** The other space's own name for a subject that has the layer's prefix. */
function subjectThere(layer: Layer, subject: string): string {
  const name = subject.slice(foreignPrefix(layer).length)
  return layer.cipher ? String(layer.cipher.open(name)) : name
}

/** Stands for a piece in the other space's ledger, which can then say what its markers would do to it. */
const standIn = (subject: string, saw?: readonly string[]) =>
  new StoredRecord(0, 0, { f: RECORD_FORMAT, t: PIECE, about: [subject], saw })

/** What lets erasure find a line about this key. */
export function tagsOf(layer: Layer, key: string): Pick<Line, 'id' | 'about' | 'saw' | 'private'> {
  const { ledger, scope } = layer.replica
  const id = layer.prefix + key
  const named = layer.replica.subjectsOf('derived', key)
  if (!layer.space) return { id, about: layer.level === 'thread' ? [...named, subjects.scope(scope)] : named }
  const subject = named[0] as string
  const saw = frontierOf(ledger.erasuresAbout([subject])).sort()
  const about = [foreignPrefix(layer) + (layer.cipher?.seal(subject) ?? subject)]
  return { id, about, saw: saw.length ? saw : undefined, ...(layer.isPrivate && { private: true }) }
}

/** The subjects of these records that stand for something in the layer's space which a marker there names. */
export function erasedElsewhere(layer: Layer, records: readonly StoredRecord[]): string[] {
  const other = layer.replica.ledger
  if (!layer.space || !other.records('erase').length) return []
  const prefix = foreignPrefix(layer)
  const foreign = records.flatMap(({ fields: { about = [] } }) => about.filter((one) => one.startsWith(prefix)))
  return [...new Set(foreign)].filter((subject) => other.erasuresAbout([subjectThere(layer, subject)]).length)
}

/** Whether the line repeats what the layer's space has erased. Unlike `carryErasures`, it writes nothing. */
export function isErasedThere(layer: Layer, { about, saw }: Line): boolean {
  const subject = layer.space && about?.find((one) => one.startsWith(foreignPrefix(layer)))
  return !!subject && layer.replica.ledger.isErased(standIn(subjectThere(layer, subject), saw))
}

const checked = new WeakMap<Ledger, WeakMap<Ledger, { space: string; markers: number; cursor: Cursor }>>()

/** A marker acts only in its own space. This erases, here, the pieces that repeat what a shared memory has erased. */
export function carryErasures(home: Replica, layer: Layer): void {
  const other = layer.replica.ledger
  const markers = other.records('erase').length
  if (!layer.space || !markers) return
  const cursors = getOrAdd(checked, home.ledger, () => new WeakMap())
  const last = cursors.get(other)
  const records =
    (last?.markers === markers && last.space === layer.space && last.cursor.advance()) || home.ledger.recordsOf(PIECE)
  const prefix = foreignPrefix(layer)
  const erased = new Set<string>()
  for (const record of records) {
    const subject = record.fields.about?.find((one) => one.startsWith(prefix))
    const piece = subject ? openPiece(record, layer.cipher) : undefined
    if (!subject || !piece || Array.isArray(piece)) continue
    if (!other.isErased(standIn(subjectThere(layer, subject), piece.saw))) continue
    condemned.add(record)
    erased.add(subject)
  }
  if (erased.size) home.commit((draft) => draft.erase([...erased]))
  cursors.set(other, { space: layer.space, markers, cursor: home.ledger.cursor() })
}
