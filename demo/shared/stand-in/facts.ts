// Reads the memory out of a request, as its guide tells any model to.

export interface Held {
  readonly key: string
  /** A fact's value, or one member of a set. */
  readonly value: string | number
  readonly isGuess: boolean
}

const LINE = /^(.+?)(:| \+=| -=) (.+)$/
const BLOCK = /^<(memory|memory_changes|memory_recall)>\n([\s\S]*?)\n<\/\1>$/gm

const STOP_WORDS = new Set(
  'a an the my i im am is are was do does did me you your what whats where who when which how about that to of in on at and as have has know tell remember s m t'.split(
    ' ',
  ),
)

/** The words that matter, whatever their case, accents and number. */
export const stemsOf = (text: string | number): string[] =>
  (
    String(text)
      .normalize('NFD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? []
  )
    .filter((word) => !STOP_WORDS.has(word))
    .map((word) => word.replace(/(?<=...)(?:ies|ie|y)$/, 'i').replace(/(?<=..)e?s?$/, ''))

export const isSame = (a: string | number, b: string | number): boolean =>
  a === b || (stemsOf(a).length > 0 && stemsOf(a).join() === stemsOf(b).join())

export class Facts {
  all: Held[] = []
  /** The keys on which the user has to choose. */
  readonly conflicts = new Set<string>()

  of(key: string): Held[] {
    return this.all.filter((held) => held.key === key)
  }

  /** Takes in the blocks of a system message, or of a part that the app put beside a turn. */
  read(text: string): void {
    for (const [, , body = ''] of text.matchAll(BLOCK)) {
      const named = new Set<string>()
      let isGuess = false
      for (const line of body.split('\n')) {
        isGuess ||= line === '# Unconfirmed'
        const [, key, sign, said = ''] = LINE.exec(line) ?? []
        if (!key || key.startsWith('- ')) continue
        // A set with guesses has two lines in one block.
        if (sign === ':' && !named.has(key)) this.clear(key)
        named.add(key)
        if (said.startsWith('(in conflict')) this.conflicts.add(key)
        const values = valuesIn(said)
        if (sign === ' -=') this.all = this.all.filter((held) => held.key !== key || !values.includes(held.value))
        else this.all.push(...values.map((value) => ({ key, value, isGuess })))
      }
    }
  }

  private clear(key: string): void {
    this.all = this.all.filter((held) => held.key !== key)
    this.conflicts.delete(key)
  }
}

/** None for a remark in brackets, such as that of a removal. */
function valuesIn(said: string): Held['value'][] {
  try {
    return [JSON.parse(said)].flat()
  } catch {
    return []
  }
}
