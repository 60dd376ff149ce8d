import { isDeepStrictEqual } from 'node:util'

const LINE = /^("(?:[^"\\]|\\.)*"|[^:=]+?)(:| \+=| -=) (.*)$/
const BLOCK = /^<(memory|memory_changes|memory_recall)>\n([\s\S]*?)\n<\/\1>$/gm

const byJson = (members) => members.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1))

/** Follows the prompt's own reading guide, with none of the library's code, and updates what a model would believe. */
export function readInto(beliefs: Map<string, unknown>, text: string) {
  for (const [, , body] of text.matchAll(BLOCK)) {
    const named = new Set()
    for (const line of body.split('\n')) {
      const [, name, sign, json] = (!line.startsWith('- ') && LINE.exec(line)) || []
      if (!name) continue
      const key = name.startsWith('"') ? JSON.parse(name) : name
      if (json.startsWith('(removed')) beliefs.delete(key)
      else if (sign === ' -=') {
        const gone = JSON.parse(json)
        beliefs.set(
          key,
          beliefs.get(key).filter((member) => !gone.some((other) => isDeepStrictEqual(member, other))),
        )
      } else if (sign === ' +=' || named.has(key)) beliefs.set(key, [...beliefs.get(key), ...JSON.parse(json)])
      else beliefs.set(key, JSON.parse(json))
      named.add(key)
    }
  }
  return beliefs
}

/** Entries as an object, with the members of the named sets in one order. */
export function comparable(entries, sets = ['todos']) {
  return Object.fromEntries([...entries].map(([key, value]) => [key, sets.includes(key) ? byJson(value) : value]))
}

export function beliefsOf({ system, messages }) {
  const texts = [...system, ...messages.flatMap(({ content }) => content)].map(({ text }) => text ?? '')
  return comparable(texts.reduce(readInto, new Map()))
}
