'use client'
import { useActionState } from 'react'
import { signIn } from '@/app/actions'

export function SignIn() {
  const [problem, action, isPending] = useActionState(signIn, '')
  return (
    <form className="sign-in" action={action}>
      <h1>Sign in</h1>
      <p className="hint">This is a demo with no password: anyone who types your name sees your chats.</p>
      <input name="name" aria-label="Name" placeholder="Your name" autoComplete="username" required />
      {problem && <p role="alert">{problem}</p>}
      <button type="submit" className="primary" disabled={isPending}>
        Sign in
      </button>
    </form>
  )
}
