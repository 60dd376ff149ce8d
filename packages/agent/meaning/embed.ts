import { asError, checkName, fail, fromBase64, toBase64 } from '../../core/index.js'

/** Gives one vector for each text, in order. */
export type Embed = ((
  texts: string[],
  options: { signal: AbortSignal },
) => PromiseLike<readonly ArrayLike<number>[]> | readonly ArrayLike<number>[]) & {
  /** With a name, vectors are stored and shared between devices. Change it whenever a text's vector would change. */
  readonly model?: string | undefined
}

/** A direction, in one signed byte for each dimension. */
export interface Vector {
  readonly bytes: Int8Array
  readonly norm: number
}

/** Code units of one text that are sent, which fits the input of the usual models. */
const LONGEST_TEXT = 8000
const LARGEST_BYTE = 127

export const cutForModel = (text: string) => text.slice(0, LONGEST_TEXT).replace(/[\ud800-\udbff]$/, '')

export function checkEmbed(embed: Embed): void {
  if (typeof embed !== 'function') fail('invalid_argument', 'embed must be a function from texts to their vectors.')
  if (embed.model !== undefined) checkName(embed.model, 'embed.model')
}

function dot(a: Int8Array, b: Int8Array): number {
  let sum = 0
  for (let index = 0; index < a.length; index++) sum += (a[index] as number) * (b[index] as number)
  return sum
}

const vectorOf = (bytes: Int8Array): Vector => ({ bytes, norm: Math.sqrt(dot(bytes, bytes)) })

export const textOfVector = ({ bytes }: Vector): string => toBase64(new Uint8Array(bytes))

/** Undefined unless it is base64: any peer may have written it. */
export const vectorFromText = (text: unknown): Vector | undefined =>
  typeof text === 'string' && /^[A-Za-z0-9+/]+=*$/.test(text) ? vectorOf(new Int8Array(fromBase64(text))) : undefined

export function cosine(a: Vector, b: Vector): number {
  if (a.bytes.length !== b.bytes.length)
    fail(
      'callback_failed',
      `embed gave vectors of ${a.bytes.length} and ${b.bytes.length} numbers. Use one model for each function.`,
    )
  return dot(a.bytes, b.bytes) / (a.norm * b.norm || 1)
}

function quantize(given: ArrayLike<number> | undefined): Vector {
  const numbers = Float64Array.from(given ?? [])
  const largest = numbers.reduce((most, value) => Math.max(most, Math.abs(value)), 0)
  if (!numbers.length || !Number.isFinite(largest))
    fail('callback_failed', 'embed gave a vector that is empty or holds something other than finite numbers.')
  return vectorOf(Int8Array.from(numbers, (value) => Math.round((value / (largest || 1)) * LARGEST_BYTE)))
}

/** Calls the app's function, and checks what it gives. */
export async function embedTexts(embed: Embed, texts: readonly string[], signal: AbortSignal): Promise<Vector[]> {
  try {
    const vectors = await embed(texts.map(cutForModel), { signal })
    if (vectors?.length !== texts.length)
      fail('callback_failed', `embed was given ${texts.length} texts, and must return an array of as many vectors.`)
    return Array.from(vectors, quantize)
  } catch (cause) {
    throw asError(cause, 'callback_failed', 'embed failed')
  }
}
