import { onTestFinished } from 'vitest'
import { createServer, signToken } from '../../packages/server/index.js'
import { tempDir } from './temp-dir.js'

export const SECRET = 'a secret for tests, of more than 32 bytes'

/**
 * A real server on loopback, which closes with the test. Auth is off unless given; `auth: true` means `SECRET`.
 * The store is SQLite in a temporary folder, unless `data` or `store` is given.
 */
export async function startServer({ auth = false, port = 0, ...options } = {}) {
  const data = options.store ? undefined : (options.data ?? tempDir())
  const errors = []
  const events = []
  const start = async (changes, on) => {
    const server = await createServer({
      auth: auth === true ? { secret: SECRET } : auth,
      onError: (error) => errors.push(error),
      observers: [({ ledger, commits, admitted, removed, ...event }) => events.push(event)],
      ...options,
      data,
      ...changes,
    })
    onTestFinished(() => server.close())
    await server.listen({ port: on })
    return server
  }
  const server = await start({}, port)
  const started = {
    server,
    url: server.url,
    data,
    errors,
    events,
    /** Stops the server if it runs, and starts another on the same port. */
    async restart(changes = {}) {
      await started.server.close()
      started.server = await start(changes, Number(new URL(started.url).port))
      return started.server
    },
    /** For the actor "user" and every space, unless the grant says otherwise. */
    token: (grant = {}, signing = {}) =>
      signToken({ actor: 'user', spaces: ['*'], ...grant }, { secret: SECRET, ...signing }),
  }
  return started
}
