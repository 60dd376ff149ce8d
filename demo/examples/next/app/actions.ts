'use server'
import { redirect } from 'next/navigation'
import { endSession, isName, startSession } from '@/lib/session'

/** Returns what is wrong with the name, if anything is. */
export async function signIn(_problem: string, form: FormData): Promise<string> {
  const name = String(form.get('name') ?? '').toLowerCase()
  if (!isName(name)) return 'Use 1 to 32 letters from a to z, or digits.'
  await startSession(name)
  redirect('/')
}

export async function signOut() {
  await endSession()
}
