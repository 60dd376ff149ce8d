import { encodeUpdate, idOf, StoredRecord } from '../../packages/core/index.js'

const ODD_VALUES = [null, true, -1, 0, 2, 1.5, 2 ** 32, 2 ** 53, '', 'x', '*', '__proto__', [], [0, 3], [[1, 0, 9]], {}]
const TYPES = [
  'claim',
  'writer',
  'binding',
  'erase',
  'prune',
  'refusal',
  'guard',
  'quote',
  'note',
  'message',
  'unknown',
]
const FIELDS = ['f', 't', 'c', 'about', 'saw', 'topic', 'k', 'op', 'v', 'at', 'src', 'ev', 'once', 'rep', 'from', 'to']

/** Damages bytes as a network, a disk or a careless program would. */
export function damage(random, input) {
  const bytes = [...input]
  for (let edits = 1 + random.int(3); edits > 0; edits--) {
    const at = random.int(random.chance(0.4) ? Math.min(24, bytes.length) : bytes.length)
    random.pick([
      () => bytes.splice(at, 1, bytes[at] ^ (1 << random.int(8))),
      () => bytes.splice(at, 1, random.pick([0, 1, 10, 127, 128, 255])),
      () => bytes.splice(at, 0, ...Array(1 + random.int(9)).fill(255), 1),
      () => bytes.splice(at, 1 + random.int(8)),
      () => bytes.splice(at),
      () => bytes.splice(at, 0, ...bytes.slice(random.int(bytes.length)).slice(0, 40)),
    ])()
  }
  return Uint8Array.from(bytes)
}

/** Fields that are well-formed, and aimed at another writer's records. */
function hostileFields(random, { writer, clock }) {
  return random.pick([
    { t: 'prune', v: { ranges: [[writer, random.int(clock), 1 + random.int(50)]] } },
    { t: 'refusal', v: { range: [writer, 1, clock], code: 'forbidden', message: '' } },
    { t: 'binding', v: { writer, actor: 'agent' } },
    { t: 'erase', v: { salt: 's', tags: [], all: true } },
    { t: 'guard', v: { scope: '', key: 'city', seen: [idOf(writer, random.int(clock))] } },
    { k: 'city', op: 'retract', rep: [idOf(writer, 1)], src: random.int(3) },
    { saw: [idOf(writer, clock + random.int(3) - 1)] },
    { c: [random.int(2), 2 + random.int(3)] },
    { t: random.pick(TYPES) },
    { src: 2 },
    { f: 2 },
  ])
}

/** Changes what an update means, and leaves it a Yjs update. `victim` is the position after another actor's records. */
export function twist(random, commits, victim) {
  const pieces = commits.flatMap(({ records }) =>
    records.map((record) => ({ writer: record.writer, clock: record.clock, size: 1, fields: JSON.parse(record.body) })),
  )
  for (let edits = 1 + random.int(2); edits > 0 && pieces.length; edits--) {
    const piece = random.pick(pieces)
    const patch = (fields) => Object.assign(piece, { fields: { ...piece.fields, ...fields } })
    random.pick([
      () => patch(hostileFields(random, victim)),
      () => patch(hostileFields(random, victim)),
      () => patch({ [random.pick(FIELDS)]: random.pick([undefined, ...ODD_VALUES]) }),
      () => Object.assign(piece, { fields: undefined, size: random.pick([1, 1, 3, 2 ** 20]) }),
      () => Object.assign(piece, victim),
      () => Object.assign(piece, { clock: random.int(piece.clock + 3) }),
      () => pieces.splice(pieces.indexOf(piece), 1),
    ])()
  }
  return encodeUpdate(
    pieces.map(({ writer, clock, size, fields }) => ({
      writer,
      clock,
      size,
      records: fields ? [new StoredRecord(writer, clock, fields, JSON.stringify(fields))] : [],
    })),
  )
}
