// React Native has no Buffer, and older releases have no btoa.
const DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'
const VALUES = new Uint8Array(128).map((_, code) => Math.max(0, DIGITS.indexOf(String.fromCharCode(code))))
/** Few enough to pass as the arguments of one call. */
const BATCH = 4096

/** Without padding. */
export function toBase64(bytes: Uint8Array): string {
  const codes = new Uint8Array(Math.ceil((bytes.length * 4) / 3)).map((_, digit) => {
    const at = (digit * 3) >> 2
    const pair = ((bytes[at] as number) << 8) | (bytes[at + 1] ?? 0)
    return DIGITS.charCodeAt((pair >> (10 - ((digit * 6) & 7))) & 63)
  })
  let text = ''
  for (let at = 0; at < codes.length; at += BATCH) text += String.fromCharCode(...codes.subarray(at, at + BATCH))
  return text
}

/** Never throws: a character that is no digit counts as zero. The caller checks what comes out. */
export function fromBase64(text: string): Uint8Array {
  const value = (digit: number) => VALUES[text.charCodeAt(digit)] ?? 0
  return new Uint8Array((text.length * 3) >> 2).map((_, at) => {
    const digit = Math.floor((at * 4) / 3)
    return ((value(digit) << 6) | value(digit + 1)) >> (4 - (at % 3) * 2)
  })
}

/** The alphabet that is safe in a URL and a header, as in a JWT. */
export const toBase64Url = (bytes: Uint8Array): string => toBase64(bytes).replace(/\+/g, '-').replace(/\//g, '_')

/** Skips padding and white space, which text may pick up on its way, and throws at anything else that is no digit. */
export function fromBase64Url(text: string): Uint8Array {
  const digits = text.replace(/\s/g, '').replace(/==?$/, '')
  if (/[^\w+/-]/.test(digits) || digits.length % 4 === 1) throw new Error('it is not base64')
  return fromBase64(digits.replace(/-/g, '+').replace(/_/g, '/'))
}
