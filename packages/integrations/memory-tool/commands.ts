import { z } from 'zod'
import { fail, quote } from '../../core/index.js'
import { isPlainPath } from '../files.js'

const path = z.string()

const commandType = z.discriminatedUnion('command', [
  z.object({ command: z.literal('view'), path, view_range: z.array(z.number().int()).nullish() }),
  z.object({ command: z.literal('create'), path, file_text: z.string() }),
  z.object({ command: z.literal('str_replace'), path, old_str: z.string(), new_str: z.string().nullish() }),
  z.object({ command: z.literal('insert'), path, insert_line: z.number(), insert_text: z.string() }),
  z.object({ command: z.literal('delete'), path }),
  z.object({ command: z.literal('rename'), old_path: path, new_path: path }),
])

export type Command = z.infer<typeof commandType>

/** The SDKs pass a model's input on unchecked. */
export function parseCommand(input: unknown): Command {
  const { data, error } = commandType.safeParse(input)
  const problems = error?.issues.map((issue) => `${issue.path.join('.') || 'input'}: ${issue.message}`)
  return data ?? fail('invalid_argument', `The memory command is not valid. ${problems?.join('; ')}`)
}

export const ROOT = 'memories'

/** From the model's `/memories/a.md` to the stored `memories/a.md`. */
export function storedPath(given: string): string {
  const names = given.split('/').filter((name) => name && name !== '.')
  const path = names.join('/')
  if (!given.startsWith('/') || names[0] !== ROOT || !isPlainPath(path))
    fail('invalid_argument', `The path ${quote(given)} is outside /${ROOT}. Give one such as /${ROOT}/notes.md.`)
  return path
}
