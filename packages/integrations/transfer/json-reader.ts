import { Tokenizer, TokenizerError, TokenParser, TokenType } from '@streamparser/json'
import { FactweaveError, fail, quote } from '../../core/index.js'

export type JsonPath = readonly (string | number)[]

export interface JsonVisitor {
  /** The file's line for one of the text, where that is only a part of the file. */
  lineOf?(line: number): number
  /** At the start of each value. `text` is a string, or a number as it was written. */
  value?(kind: 'container' | 'string' | 'plain', reader: JsonReader, text: string): void
  /** At the name of each field, which is then the end of the reader's path. */
  name?(name: string, reader: JsonReader): void
  /** Builds the values at this path, such as `$.*`. Nothing else is built. */
  build?: { readonly path: string; take(value: unknown): void }
}

/** The text is not JSON. */
export class JsonSyntaxError extends Error {}

const MOST_DEPTH = 1000
const SLICE_LENGTH = 256 * 1024
const STRING_BUFFER_BYTES = 64 * 1024

/** Reads JSON a piece at a time, and knows the line and the path of each value. A visitor may throw to end it. */
export class JsonReader {
  line = 1
  /** The names and indexes that lead to the present value. */
  readonly path: (string | number)[] = []
  private readonly visitor: JsonVisitor
  private readonly tokenizer: Tokenizer
  private readonly parser: TokenParser
  private last: TokenType | undefined
  private digits = ''

  /** With `isStream`, the text may be long, and hold one value after another. */
  constructor(visitor: JsonVisitor, { isStream = false } = {}) {
    const { build } = visitor
    this.visitor = visitor
    this.tokenizer = new Tokenizer({ separator: '\n', stringBufferSize: isStream ? STRING_BUFFER_BYTES : 0 })
    this.parser = new TokenParser({
      paths: build ? [build.path] : [],
      keepStack: false,
      separator: isStream ? '' : undefined,
    })
    this.parser.onValue = ({ value }) => build?.take(value)
    this.tokenizer.onToken = ({ token, value }) => this.take(token, value)
    Object.assign(this.tokenizer, {
      parseNumber: (digits: string) => {
        this.digits = digits
        return Number(digits)
      },
    })
  }

  write(text: string): void {
    for (let at = 0; at < text.length; at += SLICE_LENGTH) {
      try {
        this.tokenizer.write(text.slice(at, at + SLICE_LENGTH))
      } catch (error) {
        if (!(error instanceof TokenizerError)) throw error
        const [, found = ''] = /^Unexpected "(.)"/s.exec(error.message) ?? []
        const what = found === '\n' ? 'line break' : found > '~' ? 'character, such as a curly quote' : quote(found)
        throw new JsonSyntaxError(`an unexpected ${what}`)
      }
    }
  }

  end(): void {
    try {
      this.tokenizer.end()
      if (!this.parser.isEnded) this.parser.end()
    } catch (error) {
      if (error instanceof FactweaveError || error instanceof JsonSyntaxError) throw error
      throw new JsonSyntaxError('it ends early, as if it were cut short')
    }
  }

  private take(token: TokenType, value: string | number | boolean | null): void {
    if (token === TokenType.SEPARATOR) return void this.line++
    const { path, last, visitor } = this
    const closes = token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET
    try {
      this.parser.write({ token, value })
    } catch (error) {
      if (error instanceof FactweaveError) throw error
      const isStray = closes && last === TokenType.COMMA
      throw new JsonSyntaxError(isStray ? 'a comma with nothing after it' : `an unexpected ${quote(String(value))}`)
    }
    this.last = token
    const end = path.length - 1
    const place = path[end]
    if (closes) path.pop()
    else if (token === TokenType.COMMA) {
      if (typeof place === 'number') path[end] = place + 1
    } else if (token === TokenType.COLON) return
    else if (typeof place === 'string' && last !== TokenType.COLON) {
      path[end] = value as string
      visitor.name?.(value as string, this)
    } else if (token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) {
      if (path.length > MOST_DEPTH)
        fail('malformed', `Line ${visitor.lineOf?.(this.line) ?? this.line}: the value nests too deep.`)
      visitor.value?.('container', this, '')
      path.push(token === TokenType.LEFT_BRACE ? '' : 0)
    } else if (token === TokenType.STRING) visitor.value?.('string', this, value as string)
    else visitor.value?.('plain', this, token === TokenType.NUMBER ? this.digits : '')
  }
}

/** Visits one JSON text, as far as it is valid. Returns what is wrong with it, and where. */
export function walkJson(text: string, visitor: JsonVisitor): { line: number; cause: string } | undefined {
  const reader = new JsonReader(visitor)
  try {
    reader.write(text.trimEnd())
    reader.end()
    return undefined
  } catch (error) {
    if (error instanceof JsonSyntaxError) return { line: reader.line, cause: error.message }
    throw error
  }
}
