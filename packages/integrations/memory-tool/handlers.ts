import { withLines, withReplacement } from '../../agent/text/index.js'
import { type AnyMemory, type Draft, fail, type Pin, type Source } from '../../core/index.js'
import { FILE, fileIn, fileKeys, pathsIn, spellingIn } from '../files.js'
import { durable, withKeys } from '../host.js'
import { type Command, parseCommand, ROOT, storedPath } from './commands.js'
import { numbered, showFile, showFolder } from './listings.js'

export interface MemoryToolOptions {
  /** The source of the model's writes. Default `inferred`. */
  source?: Source | undefined
}

/** Resolves to the tool's result. A mistake rejects, with a message written for the model. */
type Handler = (command: unknown) => Promise<string>

/** The six handlers that the Anthropic SDK's `betaMemoryTool` takes, and `execute`, which takes any command. */
export type MemoryToolHandlers = Record<
  'view' | 'create' | 'str_replace' | 'insert' | 'delete' | 'rename' | 'execute',
  Handler
>

const pathIn = (view: Pick<Pin, 'get' | 'keys'>, given: string) => spellingIn(view, storedPath(given))

const missing = (path: string) => fail('not_found', `The path /${path} does not exist. View /${ROOT} to see what does.`)

/** The file at a path, or all those below it. */
function filesAt(draft: Draft, path: string): string[] {
  if (path === ROOT) fail('invalid_argument', `/${ROOT} itself cannot be deleted or renamed. Name something in it.`)
  const paths = fileIn(draft, path) === undefined ? pathsIn(draft, `${path}/`) : [path]
  return paths.length ? paths : missing(path)
}

function checkFree(draft: Draft, path: string): void {
  if (path === ROOT || fileIn(draft, path) !== undefined || pathsIn(draft, `${path}/`).length)
    fail('invalid_argument', `The path /${path} already exists. Edit it, or delete it first.`)
  const file = pathsIn(draft).find((other) => path.startsWith(`${other}/`))
  if (file) fail('invalid_argument', `/${file} is a file, so nothing can go inside it.`)
}

function edit(draft: Draft, command: Exclude<Command, { command: 'view' }>): string {
  if (command.command === 'rename') {
    const [from, to] = [pathIn(draft, command.old_path), pathIn(draft, command.new_path)]
    const paths = filesAt(draft, from)
    checkFree(draft, to)
    if (to.startsWith(`${from}/`)) fail('invalid_argument', `/${from} cannot move into itself.`)
    for (const path of paths) {
      draft.set(FILE + to + path.slice(from.length), fileIn(draft, path))
      draft.retract(FILE + path)
    }
    return `Successfully renamed /${from} to /${to}`
  }
  const path = pathIn(draft, command.path)
  if (command.command === 'delete') {
    for (const file of filesAt(draft, path)) draft.retract(FILE + file)
    return `Successfully deleted /${path}`
  }
  if (command.command === 'create') {
    checkFree(draft, path)
    draft.set(FILE + path, command.file_text)
    return `File created successfully at: /${path}`
  }
  const before = fileIn(draft, path) ?? missing(path)
  if (command.command === 'insert') {
    // The listing numbers the empty line after a final newline, so the model may name it.
    const isLast = command.insert_line === before.split('\n').length
    draft.set(FILE + path, withLines(before, command.insert_text, isLast ? undefined : command.insert_line))
    return `The file /${path} has been edited.`
  }
  const after = withReplacement(before, command.old_str, command.new_str ?? '', `/${path}`)
  draft.set(FILE + path, after)
  const line = before.slice(0, before.indexOf(command.old_str)).split('\n').length
  const snippet = numbered(after, line - 2, line + 2)
  return `The memory file has been edited. Here is the snippet showing the change (with line numbers):\n${snippet}`
}

/** Anthropic's memory tool over synced text. Make one for each conversation: it remembers what the model has read. */
export function memoryToolHandlers(memory: AnyMemory, options: MemoryToolOptions = {}): MemoryToolHandlers {
  const replica = withKeys(memory, fileKeys, options.source ?? 'inferred')
  /** A line number means the line that the model was shown, whatever has synced in since. */
  const shown = new Map<string, Pin>()

  function view({ path: given, view_range }: Extract<Command, { command: 'view' }>): string {
    const now = replica.pin()
    const path = pathIn(now, given)
    const text = fileIn(now, path)
    if (text === undefined)
      return path === ROOT || pathsIn(now, `${path}/`).length ? showFolder(now, path) : missing(path)
    shown.set(path, now)
    return showFile(path, text, view_range)
  }

  const execute: Handler = async (input) => {
    const command = parseCommand(input)
    if (command.command === 'view') return view(command)
    const path = command.command === 'insert' ? pathIn(replica.pin(), command.path) : ''
    const basedOn = fileIn(replica.pin(), path) === undefined ? undefined : shown.get(path)
    let reply = ''
    const receipt = replica.commit(
      (draft) => {
        reply = edit(draft, command)
        for (const key of draft.writtenKeys) shown.delete(key.slice(FILE.length))
      },
      { basedOn },
    )
    if (receipt.outranked.length) fail('stale_read', `/${path} was erased after you read it. View it again.`)
    await durable(receipt)
    return reply
  }
  return {
    execute,
    view: execute,
    create: execute,
    str_replace: execute,
    insert: execute,
    delete: execute,
    rename: execute,
  }
}
