import { expect, test } from 'vitest'
import { seeded } from '../../../test/support/random.js'
import { idOf } from './ids.js'

test('an id is its writer and clock in base 36, whatever was spelled before it', () => {
  const random = seeded(1)
  for (let count = 0; count < 2000; count++) {
    const writer = random.pick([0, 1, 36, 2 ** 52 - 1])
    const clock = random.pick([0, 36, 36 ** 2 - 20, 2 ** 32 - 40]) + random.int(40)
    expect(idOf(writer, clock)).toBe(`${writer.toString(36)}.${clock.toString(36)}`)
  }
})
