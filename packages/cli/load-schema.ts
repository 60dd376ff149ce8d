import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { fail } from '../core/base/errors.js'
import type { Schema } from '../core/schema/declaration.js'

type Exports = { schema?: unknown; default?: Exports } | undefined

const isSchema = (value: unknown): value is Schema => typeof (value as Schema | undefined)?.declarationOf === 'function'

async function importModule(file: string): Promise<Exports> {
  try {
    return await import(pathToFileURL(resolve(file)).href)
  } catch (cause) {
    const { code, message = String(cause) } = (cause ?? {}) as NodeJS.ErrnoException
    const reason =
      code === 'ERR_UNKNOWN_FILE_EXTENSION'
        ? 'this Node cannot import it. Compile it to JavaScript, or set NODE_OPTIONS="--import tsx".'
        : message
    return fail('invalid_schema', `The schema module ${file} did not load: ${reason}`)
  }
}

/** Runs an app's module and takes its `schema` export, or else its default one. */
export async function loadSchema(file: string): Promise<Schema> {
  if (!existsSync(file)) fail('not_found', `There is no schema module at ${resolve(file)}.`)
  const exports = await importModule(file)
  // A CommonJS module's exports arrive one level down.
  const candidates = [exports?.schema, exports?.default, exports?.default?.schema, exports?.default?.default]
  return (
    candidates.find(isSchema) ??
    fail('invalid_schema', `${file} exports no schema. Add \`export const schema = defineSchema({ … })\`.`)
  )
}
