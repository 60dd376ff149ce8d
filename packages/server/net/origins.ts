import type { IncomingMessage } from 'node:http'
import { isIPv4 } from 'node:net'
import { fail, quote } from '../../core/index.js'

/** Takes an address or a host name, as a socket or a URL gives it. */
export function isLoopback(host: string | undefined): boolean {
  const name = (host ?? '').toLowerCase().replace(/^::ffff:/, '')
  if (isIPv4(name)) return name.startsWith('127.')
  return name === '::1' || name === '[::1]' || name === 'localhost' || name.endsWith('.localhost')
}

const parse = (url: string) => (URL.canParse(url) ? new URL(url) : undefined)

export function checkOrigins(origins: readonly string[] = []): readonly string[] {
  if (!Array.isArray(origins)) fail('invalid_argument', 'origins must be a list, such as ["https://app.example"].')
  const wrong = origins.find((origin) => !/^[a-z][a-z0-9+.-]*:\/\/[^/*\sA-Z]+$/.test(origin))
  if (wrong !== undefined)
    fail('invalid_argument', `${quote(String(wrong))} is not an origin. Give one such as "https://app.example".`)
  return origins
}

/** Whether a web page that is not ours made the request. With auth off, any page served from this machine is ours. */
export function isForeign({ headers }: IncomingMessage, origins: readonly string[], hasAuth: boolean): boolean {
  const { origin, host } = headers
  if (origin === undefined || origins.includes(origin)) return false
  const url = parse(origin)
  return hasAuth ? !url?.host || url.host !== host : !isLoopback(url?.hostname)
}

/**
 * With auth off, why the request must be turned away. The Host header stops a page that has pointed its own
 * name at this machine, and a proxy that passes on requests from outside.
 */
export function objectionWithoutAuth(request: IncomingMessage, origins: readonly string[]): string | undefined {
  const host = parse(`http://${request.headers.host}`)?.hostname
  if (!isLoopback(request.socket.remoteAddress) || !isLoopback(host)) return 'With auth off, only loopback is served.'
  if (isForeign(request, origins, false)) return 'With auth off, pages of other origins are refused.'
  return undefined
}
