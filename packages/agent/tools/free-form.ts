import { fail, fitsType, hashText, NOTE, noteOf, type Pin, parseJson, SOURCES, subjects } from '../../core/index.js'
import { inertKey, partsOf, partText } from '../../prompt/index.js'
import { note } from '../notes/note.js'
import { type Findable, search } from '../search/index.js'
import { type Call, type Setup, stageDone } from './call.js'
import { type Grounds, isGuess, sourceOf } from './grounds.js'
import { plain } from './quote.js'
import { adviceOf, provenanceOf } from './writes.js'

/** Free-form memories are this set's members, where the schema declares it. Otherwise they are notes. */
export const MEMORIES = 'memories'

export const LONGEST_MEMORY = 20_000
/** Marks that a prompt or a search result puts around what it recalls. */
const FRAME = /^(<\/?[\w-]+( [^<>]*)?>|# unconfirmed)$/

export function hasMemories({ replica, blocks }: Pick<Setup, 'replica' | 'blocks'>): boolean {
  const declaration = replica.schema.declarationOf(MEMORIES)
  return (
    declaration?.kind === 'set' && fitsType(declaration, 'A memory.') && !blocks.some((block) => block.owns(MEMORIES))
  )
}

/** Equal for two spellings of one memory, with or without the bullet and quotation marks of a prompt. */
export function essenceOf(text: string): string {
  const bare = text.trim().replace(/^- | \(unconfirmed\)$/g, '')
  const parsed = bare.startsWith('"') && parseJson(bare)
  return plain(typeof parsed === 'string' ? parsed : bare).replace(/[.!。]$/, '')
}

export function sameMember(view: Pin, text: string): string | undefined {
  const essence = essenceOf(text)
  return (view.get(MEMORIES) as unknown[]).find(
    (member): member is string => typeof member === 'string' && essenceOf(member) === essence,
  )
}

/** The lines that the request took from the memory: in its snapshot, beside a turn, or as a search result. */
function recalledLines({ turn, prefix }: Call): Set<string> {
  const texts = turn.system.filter(({ kind }) => kind !== 'instructions').map(({ text }) => text)
  /** By call id, the tool that last had it. */
  const tools = new Map<string, string>()
  for (const part of turn.messages.flatMap(partsOf)) {
    if (part.type === 'tool-call') tools.set(part.id, part.name)
    const isFound = part.type === 'tool-result' && tools.get(part.id) === `${prefix}search`
    if (isFound || (part.type === 'text' && part.memory)) texts.push(partText(part))
  }
  // An indented line is part of a block or a text, and may well be worth keeping by itself.
  return new Set(
    texts.flatMap((text) =>
      text
        .split('\n')
        .filter((line) => /^\S/.test(line))
        .map((line) => line.trim()),
    ),
  )
}

function isStored({ memory, admits }: Call, text: string): boolean {
  const essence = essenceOf(text)
  const filter = ({ kind, key }: Findable) => kind === 'note' || admits(key)
  return search(memory, text, { kinds: ['fact', 'note'], filter }).some(({ key, text, value }) =>
    [text, `${key}: ${text}`, `${inertKey(key)}: ${JSON.stringify(value)}`].some((form) => essenceOf(form) === essence),
  )
}

/** The text without the lines that only repeat the memory. Empty if that is all of them. */
export function newsIn(call: Call, text: string): string {
  if (text.length > LONGEST_MEMORY)
    fail('limit_exceeded', `A memory has at most ${LONGEST_MEMORY} characters. Shorten it.`)
  if (isStored(call, text)) return ''
  const recalled = recalledLines(call)
  const isOld = (line: string) => recalled.has(line.trim()) || FRAME.test(plain(line)) || isStored(call, line)
  return text
    .split('\n')
    .filter((line) => !line.trim() || !isOld(line))
    .join('\n')
    .trim()
}

const noteKeyOf = (text: string) => `memory:${hashText(essenceOf(text))}`

/** The id that `note` will give this memory, from its idempotency key. */
export const noteIdOf = (text: string): string => `note-${hashText(noteKeyOf(text))}`

export function rememberNote(call: Call, text: string, grounds: Grounds): void {
  note(call.memory, text, { ...provenanceOf(call, grounds), idempotencyKey: noteKeyOf(text) })
}

/** A note cannot be retracted, so it is erased. False if no note has this text. */
export function forgetNote(call: Call, text: string, grounds: Grounds): boolean {
  const { view, replica } = call
  const essence = essenceOf(text)
  const found = view
    .records(NOTE)
    .flatMap((record) => noteOf(record) ?? [])
    .filter((held) => essenceOf(held.text) === essence)
  if (found.some(({ source }) => SOURCES.indexOf(source) > SOURCES.indexOf(sourceOf(grounds)))) {
    const why = isGuess(grounds) ? `, and ${grounds}` : ''
    fail('refused', `Not applied: only the user can withdraw that${why}. ${adviceOf(call)}`)
  }
  if (!found.length) return false
  replica.commit((draft) => {
    draft.erase(found.map(({ id }) => subjects.message(id)))
    stageDone(draft, call)
  })
  return true
}
