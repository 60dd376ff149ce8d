import { checkValue, FactweaveError, subjects, subjectsOfThread } from '../../core/index.js'
import type { ToolCallPart, Turn } from '../../prompt/index.js'
import { argumentsOf, type Setup } from './call.js'
import { hasMemories, MEMORIES, noteIdOf, sameMember } from './free-form.js'
import { findStatement } from './quote.js'
import { valuesIn } from './writes.js'

/** A member's subject repeats it, and must leave the message room in its record. */
const LONGEST_NAMED = 20_000

/** The members that an argument stands for. Undefined where only running the call can tell. */
function membersIn(setup: Setup, key: string, value: string): unknown[] | undefined {
  const declaration = setup.replica.schema.declarationOf(key)
  if (!value || value.length > LONGEST_NAMED) return undefined
  if (declaration?.kind !== 'set' && declaration?.kind !== 'list') return undefined
  const isFreeForm = key === MEMORIES && hasMemories(setup)
  if (isFreeForm && value.includes('\n')) return undefined
  try {
    const spellings = isFreeForm ? [value.trim(), sameMember(setup.replica.pin(), value) ?? value] : []
    return [...valuesIn(value, declaration), ...spellings].map((member) => checkValue(declaration, key, member))
  } catch (cause) {
    if (cause instanceof FactweaveError) return undefined
    throw cause
  }
}

/** By member where it can, so that erasing one member does not take every call that ever added another. */
function ofKey(setup: Setup, given: string, value = ''): string[] {
  const { replica } = setup
  const key = replica.nameOf(given)
  if (!replica.schema.declarationOf(key)) return []
  // A converted member has another subject in each version of the app.
  const members = replica.lineageOf(key)?.today.generation ? undefined : membersIn(setup, key, value)
  if (!members) return replica.subjectsOf('derived', key)
  const [stored] = replica.namesOf(key)
  return [...replica.subjectsOf('key', key), ...members.map((member) => subjects.member(stored, member, replica.scope))]
}

/** What a call's arguments repeat, whether or not the call succeeds. Erasing any of it erases the call and its result. */
export function repeatedBy(
  setup: Setup,
  { name, input }: Pick<ToolCallPart, 'name' | 'input'>,
  { threadId, conversation }: Pick<Turn, 'threadId' | 'conversation'>,
): string[] {
  const tool = name.startsWith(setup.prefix) && name.slice(setup.prefix.length)
  const args = (tool === 'remember' || tool === 'forget' || tool === 'edit') && argumentsOf(input)
  if (!args) return []
  if (tool === 'edit') {
    const block = setup.blocks.find((candidate) => candidate.name === args.block)
    const key = block ? block.synced : args.block
    return key ? ofKey(setup, key) : []
  }
  const statement = findStatement(conversation, args.quote)
  const quoted =
    typeof statement !== 'string' && statement.messageId
      ? subjectsOfThread(threadId).repeating([statement.messageId])
      : []
  if (args.key || hasMemories(setup)) return [...quoted, ...ofKey(setup, args.key || MEMORIES, args.value)]
  // Forgetting a note erases it, which must not take the very call that is running.
  return tool === 'forget' ? quoted : [...quoted, subjects.message(noteIdOf(args.value))]
}
