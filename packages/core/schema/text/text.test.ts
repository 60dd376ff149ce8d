import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { exchange, localMemory, withCode } from '../../../../test/support/local-memory.js'
import { seeded } from '../../../../test/support/random.js'
import { defineSchema, replicaOf } from '../../index.js'
import { text } from './text.js'

const schema = defineSchema({ pad: text() })

function devices(start, count = 2) {
  const all = Array.from({ length: count }, () => localMemory(schema))
  if (start !== undefined) all[0].set('pad', start)
  exchange(...all)
  return all
}

/** Each side saves its versions in turn, offline. */
function merged(start, mine, theirs) {
  const [a, b] = devices(start)
  for (const version of [mine].flat()) a.set('pad', version)
  for (const version of [theirs].flat()) b.set('pad', version)
  exchange(a, b)
  expect(b.get('pad')).toBe(a.get('pad'))
  return a
}

describe('one writer', () => {
  test('keeps exact bytes, from any text to any other', () => {
    const samples = ['', '\n', '\n\n', 'a', 'a\n', 'a\r\nb', 'a\r\nb\r\n', '\ufeffa\rb', '\na', 'a\na\na', '\ud83d']
    for (const before of samples) {
      for (const after of samples) {
        const [a, b] = devices(before)
        a.set('pad', after)
        exchange(a, b)
        expect(b.get('pad')).toBe(after)
      }
    }
  })

  test('an empty text is not a retracted one', () => {
    const [memory] = devices('a')
    memory.set('pad', '')
    expect(memory.entries()).toEqual([['pad', '']])
    memory.retract('pad')
    expect(memory.get('pad')).toBeUndefined()
    memory.set('pad', 'a')
    expect(memory.get('pad')).toBe('a')
  })

  test('stores only what changed, and appends cost the same for ever', () => {
    const [memory] = devices('start\n')
    const sizes = Array.from({ length: 300 }, (_, index) => {
      memory.set('pad', `${memory.get('pad')}line ${1000 + index}\n`)
      return replicaOf(memory).claims('pad').at(-1).body.length
    })
    expect(Math.max(...sizes) - sizes[0]).toBeLessThan(4)
    expect(replicaOf(memory).claims('pad')).toHaveLength(302)
  })

  test("a guess can change a user's line", () => {
    const [memory] = devices('- [ ] pack')
    expect(memory.set('pad', '- [x] pack', { source: 'inferred' }).outranked).toEqual([])
    expect(memory.get('pad')).toBe('- [x] pack')
  })

  test('a rewrite keeps what arrived after the view that it read', () => {
    const [memory] = devices('a\nb')
    const view = memory.pin()
    memory.set('pad', 'a\nb\nc')
    memory.set('pad', 'A\nb', { basedOn: view })
    expect(memory.get('pad')).toBe('A\nb\nc')
  })

  test('two writes in one commit build on each other', () => {
    const [memory] = devices('a')
    memory.commit((tx) => {
      tx.set('pad', 'a\nb')
      tx.set('pad', `${tx.get('pad')}!\nc`)
    })
    expect(memory.get('pad')).toBe('a\nb!\nc')
  })

  test('refuses what is not a string, or is too long', () => {
    const [memory] = devices('a')
    expect(() => memory.set('pad', 7)).toThrow(withCode('invalid_value'))
    expect(() => memory.set('pad', '\n'.repeat(50_001))).toThrow(withCode('limit_exceeded', /50000/))
    expect(memory.get('pad')).toBe('a')
  })

  test('long texts can be shuffled or wholly replaced', () => {
    const lines = Array.from({ length: 6000 }, (_, index) => `line ${index}`)
    const [memory] = devices(lines.join('\n'), 1)
    for (const next of [seeded(1).shuffle(lines), lines.map((line) => `other ${line}`)]) {
      memory.set('pad', next.join('\n'))
      expect(memory.get('pad')).toBe(next.join('\n'))
    }
  })
})

describe('two writers', () => {
  test.each([
    ['different lines', 'a\nb\nc', 'A\nb\nc', 'a\nb\nC', 'A\nb\nC'],
    ['neighbouring lines', 'a\nb', 'A\nb', 'a\nB', 'A\nB'],
    ['the same new text', undefined, 'a\n\nb\n', 'a\n\nb\n', 'a\n\nb\n'],
    ['new texts, one with a line more', undefined, 'a\nb\nc', 'a\nnew\nb\nc', 'a\nnew\nb\nc'],
    ['new texts that each lack a part', undefined, 'top\na\n\nb\n\nc', 'a\n\nb\n\nc\nend', 'top\na\n\nb\n\nc\nend'],
    ['the same insertion, and more', 'a\nz', 'a\nb\nz', 'top\na\nb\nc\nz', 'top\na\nb\nc\nz'],
    ['the same replacement', 'a\nb', 'a\nB', 'a\nB', 'a\nB'],
    ['an edit and a deletion', 'a\nb', 'a\nB', 'a', 'a\nB'],
    ['deletions that leave nothing', 'a\nb\n', 'a\n', 'b\n', ''],
    ['a replacement between insertions', 'a\nb\nc', 'a\nB\nc', 'a\n1\nb\n2\nc', 'a\n1\nB\n2\nc'],
    ['an insertion among edits', '[ ] one\n[ ] two', '[x] one\n[x] two', '[ ] one\n+\n[ ] two', '[x] one\n+\n[x] two'],
  ])('%s', (_, start, mine, theirs, expected) => {
    const memory = merged(start, mine, theirs)
    expect(memory.get('pad')).toBe(expected)
    expect(memory.conflicts()).toEqual([])
  })

  test.each([
    [
      'appended over several saves',
      'x\n',
      ['x\na\n', 'x\na\nb\n'],
      ['x\n1\n', 'x\n1\n2\n'],
      'x\na\nb\n1\n2\n',
      'x\n1\n2\na\nb\n',
    ],
    ['prepended over several saves', 'x', ['b\nx', 'a\nb\nx'], ['2\nx', '1\n2\nx'], 'a\nb\n1\n2\nx', '1\n2\na\nb\nx'],
    ['opened by the same blank line', 'x', 'x\n\na', 'x\n\n1', 'x\n\na\n\n1', 'x\n\n1\n\na'],
    ['that differ in two new texts', undefined, 'x\na\nb\ny', 'x\n1\n2\ny', 'x\na\nb\n1\n2\ny', 'x\n1\n2\na\nb\ny'],
    ['moved in one of two new texts', undefined, 'x\na\n1\n2', 'x\n1\n2\na', 'x\na\n1\n2', 'x\n1\n2\na'],
    ['rewritten', 'x\ny', 'a\nb', '1\n2', 'a\nb\n1\n2', '1\n2\na\nb'],
  ])('passages %s stay whole', (_, start, mine, theirs, ...either) => {
    expect(either).toContain(merged(start, mine, theirs).get('pad'))
  })

  test('concurrent versions of a line are flagged until one is left', () => {
    const memory = merged('a\nb\nc', ['a\nmine?\nc', 'a\nmine\nc'], 'a\ntheirs\nc')
    const flagged = () => memory.conflicts().flatMap(({ claims }) => claims.map((claim) => claim.value.text))
    expect(flagged().sort()).toEqual(['mine', 'theirs'])
    memory.set('pad', `${memory.get('pad')}\nd`)
    expect(flagged()).toHaveLength(2)
    memory.set('pad', 'a\nmine\nc\nd')
    expect(flagged()).toEqual([])
  })

  test('resolve can keep both versions', () => {
    const memory = merged('a', 'mine', 'theirs')
    const both = memory.get('pad')
    memory.resolve('pad', both)
    expect([memory.get('pad'), memory.conflicts()]).toEqual([both, []])
  })

  test('lines written during a retraction survive it, in order', () => {
    const [a, b] = devices('a\nb\nc')
    a.retract('pad')
    b.set('pad', 'a\n1\nb\n2\nc\n3')
    exchange(a, b)
    expect(a.get('pad')).toBe('1\n2\n3')
    a.set('pad', 'a\nb\nc\n1\n2\n3')
    expect(a.get('pad')).toBe('a\nb\nc\n1\n2\n3')
  })
})

function mutate(random, lines, fresh) {
  const next = [...lines]
  for (let edits = 1 + random.int(3); edits > 0; edits--) {
    next.splice(random.int(next.length + 1), random.int(3), ...Array.from({ length: random.int(3) }, fresh))
  }
  return next
}

test('property: a write reads back exactly, and replicas converge', () => {
  for (const seed of [...Array(60).keys(), 385]) {
    const random = seeded(seed)
    const all = [0, 1, 2].map(() => localMemory(schema, { random }))
    for (let step = 0; step < 40; step++) {
      const memory = random.pick(all)
      if (random.chance(0.3)) memory.merge(random.pick(all).changes())
      else if (random.chance(0.07)) memory.retract('pad')
      else {
        const lines = memory.get('pad')?.split('\n') ?? []
        const next = mutate(random, lines, () => random.pick(['', 'a', 'b', 'ab\r', `n${step}`])).join('\n')
        const settles = random.chance(0.2)
        memory[settles ? 'resolve' : 'set']('pad', next)
        expect(memory.get('pad'), `seed ${seed}`).toBe(next)
        if (settles) expect(memory.conflicts(), `seed ${seed}`).toEqual([])
      }
    }
    exchange(...all)
    for (const memory of all) {
      expect([memory.get('pad'), memory.conflicts()], `seed ${seed}`).toEqual([all[0].get('pad'), all[0].conflicts()])
    }
  }
})

test('property: two concurrent rewrites keep both sets of changes, each in its order', () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = seeded(seed)
    let count = 0
    const fresh = () => `${random.pick(['item number', 'x'])} ${count++}`
    const start = Array.from({ length: random.int(10) }, fresh)
    const sides = [mutate(random, start, fresh), mutate(random, start, fresh)]
    const memory = merged(start.join('\n'), sides[0].join('\n'), sides[1].join('\n'))
    const result = memory.get('pad').split('\n').filter(Boolean)
    const survives = (line) => !start.includes(line) || sides.every((side) => side.includes(line))
    expect([...result].sort(), `seed ${seed}`).toEqual([...new Set(sides.flat())].filter(survives).sort())
    for (const side of sides) {
      expect(result.filter((line) => side.includes(line))).toEqual(side.filter(survives))
    }
  }
})

test('property: first versions share their lines, and can be edited once merged', () => {
  for (let seed = 0; seed < 60; seed++) {
    const random = seeded(seed)
    let count = 0
    const fresh = () => `line ${count++}`
    const start = Array.from({ length: 8 + random.int(8) }, fresh)
    const isShuffled = random.chance(0.3)
    const sides = [0, 1, 2].map(() => mutate(random, isShuffled ? random.shuffle(start) : start, fresh))
    const all = devices(undefined, 3)
    for (const [index, side] of sides.entries()) all[index].set('pad', side.join('\n'))
    exchange(...all)
    const result = all[0].get('pad').split('\n')
    expect([...result].sort(), `seed ${seed}`).toEqual([...new Set(sides.flat())].sort())
    for (const side of isShuffled ? [] : sides) expect(result.filter((line) => side.includes(line))).toEqual(side)
    for (const memory of all) {
      const next = mutate(random, memory.get('pad').split('\n'), fresh).join('\n')
      memory.set('pad', next)
      exchange(...all)
      for (const other of all) expect(other.get('pad'), `seed ${seed}`).toBe(next)
    }
  }
})

test('property: rewrites in one commit place their lines as they would in a commit each', () => {
  const placed = (memory) =>
    replicaOf(memory)
      .claims('pad')
      .map(({ op, value }) => JSON.stringify([op, value]))
  for (let seed = 0; seed < 300; seed++) {
    const random = seeded(seed)
    const fresh = () => random.pick(['', '---', `line ${random.int(12)}`, `line ${random.int(1000)}`])
    const start = Array.from({ length: random.int(10) }, fresh)
    const all = devices(random.chance(0.5) ? start.join('\n') : undefined, 3)
    for (const memory of all)
      memory.set('pad', mutate(random, random.chance(0.3) ? random.shuffle(start) : start, fresh).join('\n'))
    exchange(...all)
    const [together, apart] = all
    together.commit((tx) => {
      for (let step = 0; step < 15; step++) {
        const next = mutate(random, (apart.get('pad') ?? '').split('\n'), fresh).join('\n')
        const [op, value] = random.chance(0.1) ? ['resolve', random.pick([next, undefined])] : ['set', next]
        tx[op]('pad', value)
        apart[op]('pad', value)
        if (random.chance(0.5)) expect(tx.get('pad'), `seed ${seed}`).toBe(apart.get('pad'))
      }
    })
    expect(placed(together).sort(), `seed ${seed}`).toEqual(placed(apart).sort())
    expect(together.get('pad')).toBe(apart.get('pad'))
  }
})

describe('the stored format', () => {
  const golden = JSON.parse(readFileSync(new URL('golden/text-v1.json', import.meta.url), 'utf8'))

  test('still opens', () => {
    const memory = localMemory(schema)
    memory.merge(Buffer.from(golden.changes, 'base64'))
    expect(memory.get('pad')).toBe(golden.merged)
    expect(memory.conflicts()).toHaveLength(1)
  })

  test('gives the same places as ever, or releases would duplicate each other’s lines', () => {
    const memory = merged(golden.start, golden.mine, golden.theirs)
    memory.merge(Buffer.from(golden.changes, 'base64'))
    expect(memory.get('pad')).toBe(golden.merged)
  })

  test('ignores malformed lines, and shows those of a forged cycle', () => {
    const [memory] = devices('a')
    const values = [
      7,
      { at: 'x', text: 'no' },
      { at: ['p', 'q', 2, 0], text: 'p' },
      { at: ['q', 'p', 2, 0], text: 'q' },
    ]
    replicaOf(memory).commit((draft) => {
      for (const value of values) draft.claim('pad', { op: 'line', value })
    })
    expect(memory.get('pad')).toBe('a\np\nq')
  })
})
