import { tokenFor } from '@/lib/server'
import { currentUser } from '@/lib/session'

export async function POST() {
  const user = await currentUser()
  return user ? new Response(await tokenFor(user)) : new Response('Sign in first.', { status: 401 })
}
