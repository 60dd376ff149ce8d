/** Mulberry32: the same numbers in [0, 1) for the same seed, with the usual ways to draw from them. */
export function seeded(seed: number) {
  let state = seed
  const random = () => {
    state = (state + 0x6d2b79f5) | 0
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state)
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32
  }
  const int = (below: number) => Math.floor(random() * below)
  return Object.assign(random, {
    int,
    chance: (probability: number) => random() < probability,
    pick: <T>(items: readonly T[]) => items[int(items.length)] as T,
    shuffle<T>(items: readonly T[]) {
      const shuffled = [...items]
      for (let index = shuffled.length - 1; index > 0; index--) {
        const other = int(index + 1)
        ;[shuffled[index], shuffled[other]] = [shuffled[other], shuffled[index]]
      }
      return shuffled
    },
  })
}
