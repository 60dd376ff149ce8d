import { expect, test } from 'vitest'
import { RequestLimiter } from './request-limiter.js'

const tooMany = expect.objectContaining({ status: 429 })

test('each actor in each space has a rate of its own, which starts again each second', () => {
  const limiter = new RequestLimiter(2, { connections: 100, connectionsPerSpace: 100 })
  limiter.enter('u1', 'a', 0)()
  limiter.enter('u1', 'a', 500)()
  expect(() => limiter.enter('u1', 'a', 999)).toThrow(tooMany)
  for (const [space, actor, now] of [
    ['u1', 'b', 999],
    ['u2', 'a', 999],
    ['u1', 'a', 1000],
  ])
    expect(() => limiter.enter(space, actor, now)).not.toThrow()
})

test('requests in flight are bounded for a space and for all', () => {
  const limiter = new RequestLimiter(100, { connections: 2, connectionsPerSpace: 1 })
  const leave = limiter.enter('u1', 'a')
  expect(() => limiter.enter('u1', 'b')).toThrow(tooMany)
  limiter.enter('u2', 'a')
  expect(() => limiter.enter('u3', 'a')).toThrow(tooMany)
  leave()
  expect(() => limiter.enter('u1', 'b')).not.toThrow()
})
