export async function fetchToken(): Promise<string> {
  const response = await fetch('/api/token', { method: 'POST' })
  // The session has ended, so the page that loads is the sign-in form.
  if (response.status === 401) location.reload()
  if (!response.ok) throw new Error(`The token request failed with status ${response.status}.`)
  return response.text()
}
