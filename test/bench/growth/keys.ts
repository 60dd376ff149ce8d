import { strictEqual } from 'node:assert/strict'
import { history } from 'factweave'
import { search } from 'factweave/agent'
import { render } from 'factweave/prompt'
import type { Scenario } from './meter.js'
import { BUDGET, open, replicaFrom, sentence, wordOf } from './spaces.js'

const loadAndRead = (changes: Uint8Array) => async () => {
  const fresh = await replicaFrom(changes)
  fresh.entries()
  return fresh
}

export const claims: Scenario = {
  unit: 'claims on one key',
  usual: 1000,
  async run(size, { flat, linear, cold }) {
    const memory = await open()
    for (let index = 0; index < size; index++) {
      memory.set('fact.city', sentence(index))
      memory.increment('steps', index)
    }
    const changes = memory.changes()
    const change = (index, options = {}) => memory.set('fact.city', sentence(size + index), options)
    await flat('overwrite and get', 50, (index) => [change(index), memory.get('fact.city')])
    await flat('increment and get', 50, () => [memory.increment('steps', 1), memory.get('steps')])
    await flat('increment and render', 10, () => [memory.increment('steps', 1), render(memory.pin(), BUDGET)])
    await flat('overwrite and search', 10, (index) => [change(index), search(memory, 'train')])
    await flat('overwrite, based on a view one write old', 10, (index) => {
      const basedOn = memory.pin()
      change(index)
      change(index + 1, { basedOn })
    })
    await flat('write and read back in one commit', 10, (index) =>
      memory.commit((tx) => void [tx.set('fact.city', sentence(index)), tx.get('fact.city')]),
    )
    await flat('increment, based on a version one write old', 10, () => {
      const { version } = memory.pin()
      memory.increment('steps', 1)
      return memory.at(version).then((basedOn) => memory.increment('steps', 1, { basedOn }))
    })
    await flat('write and read back, based on two old views in turn', 10, (index) => {
      const views = [0, 1].map(() => [memory.pin(), change(index)] as const).reverse()
      for (const [basedOn] of views)
        memory.commit((tx) => void [tx.set('fact.city', sentence(index)), tx.get('fact.city')], { basedOn })
    })
    await linear('explain', 1, () => memory.explain('fact.city'))
    await linear('history', 1, () => history(memory, 'fact.city'))
    await memory.close()
    await cold('load and read', loadAndRead(changes))
  },
}

export const members: Scenario = {
  unit: 'members of a set',
  usual: 1000,
  async run(size, { flat, linear, cold }) {
    const memory = await open()
    for (let index = 0; index < size; index++) memory.add('todos', sentence(index))
    const changes = memory.changes()
    let count = size
    const add = () => memory.add('todos', sentence(count++))
    await linear('add and get', 3, () => [add(), strictEqual(memory.get('todos').length, count)])
    await flat('add and render 2,000 tokens', 3, () => [add(), render(memory.pin(), BUDGET)])
    await flat('add and search', 3, () => [add(), strictEqual(search(memory, wordOf(count - 1)).length, 1)])
    await flat('add', 40, add)
    await flat('remove', 40, (index) => memory.remove('todos', sentence(index)))
    await memory.close()
    await cold('load and read', loadAndRead(changes))
  },
}
