import { existsSync } from 'node:fs'
import { resolve } from 'node:path'

/** A path in the folder of public data sets that FACTWEAVE_DATASETS names. Undefined, with a notice, where it is absent. */
export function outsideData(name: string): string | undefined {
  const path = process.env.FACTWEAVE_DATASETS && resolve(process.env.FACTWEAVE_DATASETS, name)
  if (path && existsSync(path)) return path
  console.warn(`Skipped what needs "${name}": set FACTWEAVE_DATASETS to a folder that holds it.`)
  return undefined
}
