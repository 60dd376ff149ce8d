const [QUOTE, BACKSLASH, NEWLINE, SPACE] = [34, 92, 10, 32]
const MARKS = new Uint8Array(128)
for (const mark of '[]{},:"') MARKS[mark.charCodeAt(0)] = 1

/**
 * Steps through the brackets, names and plain values of a JSON text, and builds nothing. It checks no grammar, so it
 * gets through any text.
 */
export class JsonTokens {
  kind: 'open' | 'close' | 'name' | 'plain' = 'plain'
  start = 0
  end = 0
  /** How many lists and objects are around the token. A bracket is outside its own. */
  depth = 0
  private readonly text: string

  constructor(text: string) {
    this.text = text
  }

  get raw(): string {
    return this.text.slice(this.start, this.end)
  }

  /** False at the end of the text. */
  next(): boolean {
    const { text } = this
    let at = this.pastBlanks(this.end)
    while (text[at] === ',' || text[at] === ':') at = this.pastBlanks(at + 1)
    if (at >= text.length) return false
    if (this.kind === 'open') this.depth++
    this.start = at
    const first = text[at++]
    if (first === '[' || first === '{') this.kind = 'open'
    else if (first === ']' || first === '}') {
      this.kind = 'close'
      if (this.depth) this.depth--
    } else if (first === '"') {
      for (let unit = 0; at < text.length && unit !== QUOTE && unit !== NEWLINE; ) {
        unit = text.charCodeAt(at++)
        if (unit === BACKSLASH) at++
      }
      this.kind = text[this.pastBlanks(at)] === ':' ? 'name' : 'plain'
    } else {
      while (text.charCodeAt(at) > SPACE && !MARKS[text.charCodeAt(at)]) at++
      this.kind = 'plain'
    }
    this.end = at
    return true
  }

  /** From the first token of a list or an object to that of one of its entries. False if it has no such entry. */
  enter(entry: string | number): boolean {
    if (this.kind !== 'open') return false
    const inside = this.depth + 1
    for (let index = 0; this.next() && this.depth >= inside; ) {
      if (this.depth > inside || this.is('close')) continue
      if (this.is('name') ? JSON.parse(this.raw) === entry && this.next() : index++ === entry) return true
    }
    return false
  }

  is(kind: JsonTokens['kind']): boolean {
    return this.kind === kind
  }

  private pastBlanks(from: number): number {
    let at = from
    while (this.text.charCodeAt(at) <= SPACE) at++
    return at
  }
}
