import { Annotation, END, START, StateGraph } from '@langchain/langgraph'
import { InMemoryStore } from '@langchain/langgraph-checkpoint'
import { defineSchema, history } from 'factweave'
import { FactweaveStore, storeKeys } from 'factweave/langgraph'
import { expect, test } from 'vitest'
import { exchange, localMemory, withCode } from '../../../test/support/local-memory.js'
import { seeded } from '../../../test/support/random.js'

const open = (options?) => localMemory(defineSchema({}), options)

function randomOperation(random) {
  const labels = ['users', 'user', 'u1', 'U1', 'é', 'a b']
  const path = (least, choices = labels) => Array.from({ length: least + random.int(3) }, () => random.pick(choices))
  const page = () => ({ offset: random.pick([0, 0, 1, 3]), limit: random.pick([1, 2, 10, 100]) })
  const key = random.pick(['a', 'b', 'c:d', 'e.f', '', '__proto__'])
  const namespace = path(1, labels.slice(0, 2 + random.int(5)))
  const operand = () => random.pick([random.int(4), 'tea', null, [1, 2, 'tea']])
  const operator = () => ({ [random.pick(['$eq', '$ne', '$gt', '$gte', '$lt', '$lte', '$in', '$nin'])]: operand() })
  const condition = () => ({ matchType: random.pick(['prefix', 'suffix']), path: path(1, [...labels, '*', '*']) })
  const put = {
    namespace,
    key,
    value: { n: random.int(4), drink: random.pick(['tea', 'milk', null]), deep: { x: [1] } },
  }
  return random.pick([
    put,
    put,
    { namespace, key, value: null },
    { namespace, key },
    { namespacePrefix: path(0), ...page() },
    {
      namespacePrefix: path(0).slice(1),
      filter: { [random.pick(['n', 'drink', 'none'])]: random.pick([operator(), 'tea', 2]) },
      ...page(),
    },
    {
      matchConditions: random.pick([undefined, [condition()], [condition(), condition()]]),
      maxDepth: random.pick([undefined, 1, 2]),
      ...page(),
    },
  ])
}

/** Times aside. It also copies, as InMemoryStore hands out the objects that it goes on to change. */
const timeless = (results) => JSON.parse(JSON.stringify(results, (name, value) => (name.endsWith('edAt') ? 0 : value)))

test.each([1, 2, 3, 4, 5, 6])('agrees with InMemoryStore on random operations, seed %i', async (seed) => {
  const random = seeded(seed)
  const stores = [new FactweaveStore(open({ source: seed % 2 ? 'stated' : undefined })), new InMemoryStore()]
  for (let step = 0; step < 500; step++) {
    const operation = randomOperation(random)
    const batch = [operation, ...Array.from({ length: 6 * random.int(2) }, () => randomOperation(random))].filter(
      (other) => 'value' in other === 'value' in operation,
    )
    const [ours, theirs] = await Promise.all(stores.map((store) => store.batch(structuredClone(batch))))
    expect(timeless(ours), JSON.stringify(batch)).toEqual(timeless(theirs))
  }
})

test('a graph remembers on one device, and recalls on another', async () => {
  const State = Annotation.Root({ said: Annotation(), known: Annotation() })
  const graphOn = (memory) =>
    new StateGraph(State)
      .addNode('remember', async ({ said }, { store }) => {
        await Promise.all(said.map((text) => store.put(['memories', 'u1'], text, { text })))
        return {}
      })
      .addNode('recall', async (_, { store }) => ({ known: (await store.search(['memories'])).map(({ key }) => key) }))
      .addEdge(START, 'remember')
      .addEdge('remember', 'recall')
      .addEdge('recall', END)
      .compile({ store: new FactweaveStore(memory) })
  const [laptop, phone] = [open({ now: () => 1 }), open({ now: () => 2 })]
  expect((await graphOn(laptop).invoke({ said: ['likes tea', 'has a cat'] })).known).toEqual(['likes tea', 'has a cat'])
  await graphOn(phone).invoke({ said: ['lives in Porto'] })
  exchange(laptop, phone)
  expect((await graphOn(phone).invoke({ said: [] })).known).toEqual(['likes tea', 'has a cat', 'lives in Porto'])
})

test('an item keeps its time of creation until it is deleted, and the app reads it as a fact', async () => {
  let time = 0
  const memory = localMemory(defineSchema(storeKeys), { now: () => time })
  const store = new FactweaveStore(memory)
  for (time of [1000, 2000]) await store.put(['users', 'u1'], 'diet', { time })
  expect(await store.get(['users', 'u1'], 'diet')).toMatchObject({
    createdAt: new Date(1000),
    updatedAt: new Date(2000),
  })
  expect(memory.entries()).toEqual([['store.users.u1:diet', { time: 2000 }]])
  await store.delete(['users', 'u1'], 'diet')
  time = 3000
  await store.put(['users', 'u1'], 'diet', { time })
  expect((await store.get(['users', 'u1'], 'diet')).createdAt).toEqual(new Date(3000))
  expect(history(memory, 'store.users.u1:diet')).toHaveLength(4)
})

test('a query puts matches first, and keeps to its namespace', async () => {
  const store = new FactweaveStore(open())
  await store.put(['u1'], 'a', { text: 'Drinks green tea' })
  await store.put(['u1'], 'b', { text: 'Went running by the river' })
  await store.put(['u10'], 'c', { text: 'Runs every day' })
  const found = await store.search(['u1'], { query: 'runs' })
  expect(found.map(({ key, score }) => [key, score > 0])).toEqual([
    ['b', true],
    ['a', false],
  ])
})

test('what is read can be changed, a bad value writes nothing, and an outranked put is reported', async () => {
  const memory = open()
  const outranked = []
  const store = new FactweaveStore(memory, { source: 'inferred', onOutranked: (keys) => outranked.push(...keys) })
  await new FactweaveStore(memory).put(['u'], 'k', { list: [1] })
  const { value } = await store.get(['u'], 'k')
  value.list.push(2)
  await store.put(['u'], 'k', value)
  expect(outranked).toEqual(['store.u:k'])
  const puts = [
    { namespace: ['u'], key: 'good', value: {} },
    { namespace: ['u'], key: 'bad', value: { at: new Date() } },
  ]
  await expect(store.batch(puts)).rejects.toThrow(withCode('invalid_value', /Date/))
  expect((await store.search([])).map((item) => item.value)).toEqual([{ list: [1] }])
})

test('a label with a colon, which earlier versions of LangGraph allow, is a label of its own', async () => {
  const store = new FactweaveStore(open())
  await store.batch([
    { namespace: ['user:42'], key: 'diet', value: { is: 'vegan' } },
    { namespace: ['user'], key: '42:diet', value: { is: 'none' } },
  ])
  const [ofUser, of42, all] = await store.batch([{ namespacePrefix: ['user'] }, { namespacePrefix: ['user:42'] }, {}])
  expect(ofUser).toMatchObject([{ namespace: ['user'], key: '42:diet', value: { is: 'none' } }])
  expect(of42).toMatchObject([{ namespace: ['user:42'], key: 'diet', value: { is: 'vegan' } }])
  expect(all).toEqual([['user'], ['user:42']])
  await expect(store.batch([{ namespace: ['a.b'], key: 'k' }])).rejects.toThrow(/"a\.b"/)
})
