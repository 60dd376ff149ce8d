// A demo sign-in, to be replaced: it believes whatever name it is given.
import { createHmac, timingSafeEqual } from 'node:crypto'
import { cookies, headers } from 'next/headers'
import { getSecret } from './server'

const COOKIE = 'session'
const LIFETIME_MS = 30 * 86_400_000

/** The name becomes a pattern in the user's grant, where a final `*` would match other users' spaces. */
export const isName = (name: string) => /^[a-z0-9]{1,32}$/.test(name)

async function seal(user: string, expires: number): Promise<string> {
  const hmac = createHmac('sha256', await getSecret()).update(`session:${user}:${expires}`)
  return `${user}.${expires}.${hmac.digest('base64url')}`
}

export async function startSession(user: string) {
  const expires = Date.now() + LIFETIME_MS
  const secure = (await headers()).get('x-forwarded-proto') === 'https'
  const jar = await cookies()
  jar.set(COOKIE, await seal(user, expires), { httpOnly: true, sameSite: 'lax', secure, expires })
}

export async function endSession() {
  const jar = await cookies()
  jar.delete(COOKIE)
}

export async function currentUser(): Promise<string | undefined> {
  const cookie = (await cookies()).get(COOKIE)?.value ?? ''
  const [user = '', expires] = cookie.split('.')
  if (!isName(user) || !(Number(expires) > Date.now())) return undefined
  const [given, expected] = [Buffer.from(cookie), Buffer.from(await seal(user, Number(expires)))]
  return given.length === expected.length && timingSafeEqual(given, expected) ? user : undefined
}
