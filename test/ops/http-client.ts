/** Calls the HTTP API of one space. Each call resolves to the status and the fields of the answer. */
export function httpClient(url: string, space = 'u1', token?: string) {
  const base = `${url.replace(/^ws/, 'http')}/v1/spaces/${encodeURIComponent(space)}`
  const authorization = token ? { authorization: `Bearer ${token}` } : {}
  const answer = async (response: Response) => ({ status: response.status, ...(await response.json()) })
  const post = (name: string, body: unknown, headers = {}) =>
    fetch(`${base}/${name}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...authorization, ...headers },
      body: typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
    }).then(answer)
  const get = (name: string, query = {}, headers = {}) =>
    fetch(`${base}/${name}?${new URLSearchParams(query)}`, { headers: { ...authorization, ...headers } }).then(answer)
  const write = (writes: object[], options = {}) => post('write', { source: 'stated', writes, ...options })
  return {
    base,
    get,
    post,
    write,
    set: (key: string, value: unknown, options = {}) => write([{ op: 'set', key, value }], options),
    async values(query = {}) {
      const { facts } = await get('facts', { limit: 10_000, ...query })
      return Object.fromEntries(facts.map(({ key, value }) => [key, value]))
    },
  }
}

/** Matches an error answer. */
export const failure = (status: number, code: string) => ({ status, error: { code } })

/** The samples of a scrape, by name with labels. */
export async function scrape(url: string, token?: string): Promise<Record<string, number>> {
  const headers = token ? { authorization: `Bearer ${token}` } : {}
  const text = await (await fetch(`${url.replace(/^ws/, 'http')}/metrics`, { headers })).text()
  return Object.fromEntries(
    [...text.matchAll(/^factweave_(\S+) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]),
  )
}
