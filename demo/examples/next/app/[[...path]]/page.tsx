import { notFound } from 'next/navigation'
import { App } from '@/components/app'
import { SignIn } from '@/components/sign-in'
import { currentUser } from '@/lib/session'
import { syncUrl } from '@/lib/settings'

/** One page serves `/`, `/chat/ID` and `/memory`, so that moving between them needs no network. */
export default async function Page({ params }: { params: Promise<{ path?: string[] }> }) {
  const { path = [] } = await params
  if (!/^(|memory|chat\/[\w-]{1,64})$/.test(path.join('/'))) notFound()
  const user = await currentUser()
  return user ? <App user={user} url={syncUrl} /> : <SignIn />
}
