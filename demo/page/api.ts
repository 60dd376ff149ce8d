const TIMEOUT_MS = 70_000

/** Calls the demo's own server. */
export async function post<T>(route: 'record' | 'plan' | 'model', body: object): Promise<T> {
  const response = await fetch(`/api/${route}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error('The demo’s server cannot be reached.')
  })
  const answer = await response.json()
  if (!response.ok) throw new Error(answer.error)
  return answer
}
