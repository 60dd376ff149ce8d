import { toJSONSchema } from 'zod'
import { canonical, compareText, type Declaration } from '../../core/index.js'
import type { ToolDefinition } from '../../prompt/index.js'
import { type Kind, MEMORY, minSourceOf } from '../blocks/index.js'
import type { Setup, ToolName } from './call.js'

// Strict modes allow too little of JSON Schema to hold an app's types, and cap optional and nullable fields across
// a request. So every argument is a required string, the types are told in words, and zod checks what comes back.

type Property = { type: 'string'; description: string; enum?: string[] }

const string = (description: string, choices?: string[]): Property => ({
  type: 'string',
  description,
  ...(choices && { enum: choices }),
})

const QUOTE = string(
  "The user's own words that say this: a phrase copied exactly from one of their messages, which names what you " +
    'write. Empty if it is your inference or came from anywhere else; it is then unconfirmed, and cannot override what the user said.',
)

const EFFECTS: Readonly<Record<string, string>> = {
  fact: 'one value',
  set: 'a set; give one member',
  list: 'a list; give one new entry',
  counter: 'a total; give the whole number to add, never the total',
  max: 'keeps the highest number',
  min: 'keeps the lowest number',
}

export function typeText({ type }: Declaration): string {
  if (!type) return ''
  try {
    const { $schema: _, ...schema } = toJSONSchema(type, { io: 'input', unrepresentable: 'any' })
    return ` ${JSON.stringify(canonical(JSON.parse(JSON.stringify(schema))))}`
  } catch {
    // The write is still checked, and its error says what is wrong.
    return ''
  }
}

/** The declarations that no block has taken, in an order that does not depend on how they were written down. */
export function freeDeclarations({
  replica,
  blocks,
  admits,
}: Pick<Setup, 'replica' | 'blocks' | 'admits'>): [string, Declaration][] {
  return Object.entries(replica.schema.keys)
    .filter(([key]) => admits(key) && !blocks.some((block) => block.owns(key)))
    .sort((a, b) => compareText(a[0], b[0]))
}

export function keyLine([key, declaration]: [string, Declaration]): string {
  const minSource = minSourceOf(declaration)
  const effect = minSource
    ? `rules for how you behave; give one rule${minSource === 'inferred' ? '' : ", close to the user's words and with their quote"}`
    : `${EFFECTS[declaration.kind]}${typeText(declaration)}`
  return `- ${key}: ${effect}${declaration.description ? `. ${declaration.description}` : ''}`
}

type Draft = [description: string, properties: Record<string, Property>]

function drafts(setup: Setup): Record<ToolName, Draft | false> {
  const namesOf = (kind: Kind) => setup.blocks.filter(({ kinds }) => kinds.includes(kind)).map(({ name }) => name)
  const declared = freeDeclarations(setup)
  const keys = declared.filter(([, { kind }]) => kind in EFFECTS).map(keyLine)
  const texts = declared.filter(([, { kind }]) => kind === 'text').map(([key]) => key)
  const editable = [...new Set([...namesOf('writable'), ...texts])]
  const loadable = namesOf('loadable')
  const item = { block: string('The block that lists it.', loadable), name: string('Its name in the list.') }
  return {
    remember: [
      [
        'Save something for later conversations. Do not save what the memory already shows or has returned.',
        ...(keys.length
          ? ['Keys (* stands for a name of your choice; reuse an existing key where one fits):', ...keys]
          : []),
      ].join('\n'),
      {
        key: string('The key, or empty for a free-form memory.'),
        value: string('Plain text for a string or a free-form memory; JSON for any other type.'),
        quote: QUOTE,
      },
    ],
    forget: [
      'Withdraw something that is no longer true, or that the user wants forgotten.',
      {
        key: string('The key, or empty for a free-form memory.'),
        value: string("One member of a set, or the free-form memory's text. Empty for the whole key."),
        quote: QUOTE,
      },
    ],
    search: [
      'Find what the prompt does not show.',
      {
        query: string('Words that the answer would contain.'),
        block: string(`A searchable block, or "${MEMORY}" for facts, notes and past messages.`, [
          MEMORY,
          ...namesOf('searchable'),
        ]),
      },
    ],
    edit: editable.length > 0 && [
      'Change a writable block or a text. Changes that others make meanwhile are kept.',
      {
        block: editable.some((name) => name.endsWith('*'))
          ? string(`One of: ${editable.join(', ')} (* stands for a name of your choice).`)
          : string('What to change.', editable),
        action: string('insert adds lines, replace swaps the target, rewrite replaces everything.', [
          'insert',
          'replace',
          'rewrite',
        ]),
        target: string(
          'Text that occurs exactly once. For replace: what to replace. For insert: the line to insert after, ' +
            'or empty for the end. For rewrite: empty.',
        ),
        text: string('The new text, without the indent that the prompt adds.'),
      },
    ],
    load: loadable.length > 0 && ['Show an item of a loadable block, until you unload it.', item],
    unload: loadable.length > 0 && ['Put away a loaded item that you no longer need.', item],
  }
}

/** The tools that this schema and these blocks have a use for. */
export function defineTools(setup: Setup, names: readonly ToolName[]): readonly ToolDefinition[] {
  const all = drafts(setup)
  const tools = names.flatMap((name) => {
    if (!all[name]) return []
    const [description, properties] = all[name]
    const inputSchema = {
      type: 'object',
      properties,
      required: Object.keys(properties),
      additionalProperties: false,
    } as const
    return { name: setup.prefix + name, description, inputSchema, strict: true }
  })
  return Object.freeze(tools)
}
