/** Work that waits for the store only if it must. On a whole ledger it never does, so it can run where nothing may wait. */
export type Steps<T> = Generator<Promise<unknown>, T, void>

export function runSteps<T>(steps: Steps<T>): T | Promise<T> {
  const step = steps.next()
  return step.done ? step.value : step.value.then(() => runSteps(steps))
}
