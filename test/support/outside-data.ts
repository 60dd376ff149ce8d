import { existsSync } from 'node:fs'
import { resolve } from 'node:path'

/** A path in the folder of public data sets that FACTWEAVE_DATA names. Undefined, with a notice, where it is absent. */
export function outsideData(name: string): string | undefined {
  const path = process.env.FACTWEAVE_DATA && resolve(process.env.FACTWEAVE_DATA, name)
  if (path && existsSync(path)) return path
  console.warn(`Skipped what needs "${name}": set FACTWEAVE_DATA to a folder that holds it.`)
  return undefined
}
