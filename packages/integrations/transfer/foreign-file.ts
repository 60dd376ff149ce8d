// Any JSON object could pass for an app's own record, so another system's export must be told from one.
import { isObject, quote, type Schema } from '../../core/index.js'
import type { JsonNode } from './json-node.js'
import { someOf } from './plan.js'

/** What exports call their lists, and the fields that hold the words of an entry. */
const LISTS =
  /^(data|results|memor(y|ies)|messages|facts|entities|relations(hips)?|nodes|edges|episodes|conversations|chats|threads|sessions|history|documents|passages|points|items|entries|records)$/i
const WORDS =
  /^(memory|content|text|fact|message|messages|role|observations|entity_?type|page_?content|summary|payload|embedding|namespace|mapping)$/i
const STAMP =
  /^_?(export(ed)?|generated|dumped)[_-]?(at|on|date|time|version|by|from)$|^(schema|format)[_-]?version$|^\$schema$/i
const MOST_LEVELS = 3

/** The lists of objects at or under a field, and the tables of objects by id. */
function collectionsIn(
  name: string,
  node: JsonNode,
  level = 1,
): { name: string; node: JsonNode; first: Record<string, unknown> }[] {
  const { value } = node
  const entries = Array.isArray(value) ? value : isObject(value) && LISTS.test(name) ? Object.values(value) : []
  const [first] = entries
  const own = isObject(first) && entries.every(isObject) ? [{ name, node, first }] : []
  if (!isObject(value) || level === MOST_LEVELS) return own
  return own.concat(Object.keys(value).flatMap((inner) => collectionsIn(inner, node.get(inner), level + 1)))
}

/** Refuses what is plainly an export, and warns of what may be one. A field that the schema declares is the app's. */
export function doubtsAbout(file: JsonNode, schema: Schema): string[] {
  const declared = Object.keys(schema.keys)
  const isOwn = (name: string) =>
    declared.length > 0 && (!!schema.declarationOf(name) || declared.some((key) => key.startsWith(`${name}.`)))
  const suspects = file.names().filter((name) => {
    if (isOwn(name)) return false
    const collections = collectionsIn(name, file.get(name))
    collections
      .find((one) => LISTS.test(one.name) && Object.keys(one.first).some((field) => WORDS.test(field)))
      ?.node.refuse(
        'looks like the list of another system\'s export, in no known format. To keep each field of the file as one fact, give the format "json"',
      )
    return collections.length > 0 || STAMP.test(name)
  })
  if (!suspects.length) return []
  return [
    `The file may be another system's export, by ${someOf(suspects.map(quote))}. It is in no known format, so each of its fields is kept whole, as one fact.`,
  ]
}
