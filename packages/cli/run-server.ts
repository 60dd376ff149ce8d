import { pino } from 'pino'
import { fail, startTimer } from '../core/index.js'
import { type AuthOptions, createServer, type ExpiryPolicy, loadSecret } from '../server/index.js'
import { EXIT } from './exit-codes.js'
import { loadSchema } from './load-schema.js'
import { print } from './output.js'
import { untilStopped } from './stop-signal.js'
import { closing, isDeviceFolder, type StoreFlags, storeFor } from './stores.js'

export interface ServeFlags extends StoreFlags {
  port: number
  host: string
  path?: string
  schema?: string
  minAppVersion?: number
  expire?: ExpiryPolicy
  expireEvery: number
  listen: boolean
  pollMs?: number
  auth: boolean
  secret?: string
  jwks?: string
  issuer?: string
  audience?: string
  origin?: string[]
  limit?: Record<string, number>
  metricsToken?: string
  logLevel: string
  stopTimeout: number
}

async function authOf(options: ServeFlags, namesData: boolean): Promise<AuthOptions> {
  const { secret, jwks, issuer, audience } = options
  if (!options.auth) return false
  if (jwks !== undefined) return { jwks, issuer, audience }
  // Each node would make a secret of its own, and turn away the others' tokens.
  if (secret === undefined && options.databaseUrl !== undefined && !namesData)
    fail('invalid_argument', 'Nodes on PostgreSQL must share a key. Set FACTWEAVE_SECRET, or give --jwks or --data.')
  return { secret: secret ?? (await loadSecret(options.data)), issuer, audience }
}

/** Resolves once a signal has stopped the server and its store is closed. */
export async function runServer(options: ServeFlags, namesData: boolean): Promise<void> {
  const { port, host, path, listen, pollMs, minAppVersion, limit: { requestsPerSecond, ...limits } = {} } = options
  const logger = pino(
    {
      level: options.logLevel,
      formatters: { level: (level) => ({ level }) },
      timestamp: pino.stdTimeFunctions.isoTime,
    },
    process.stderr,
  )
  if (isDeviceFolder(options))
    logger.warn(
      { event: 'device_folder' },
      "--data holds a device's spaces, which are not served. Upload them with `factweave sync`",
    )
  const schema = options.schema === undefined ? undefined : await loadSchema(options.schema)
  const auth = await authOf(options, namesData)
  const hasMetrics = !auth || options.metricsToken !== undefined
  const metrics = hasMetrics && { token: options.metricsToken, process: true }
  const settings = { auth, schema, path, limits, origins: options.origin, http: { requestsPerSecond }, metrics, logger }
  await closing(
    await createServer({ store: storeFor(options, { listen, pollMs }), minAppVersion, ...settings }),
    async (server) => {
      if (options.expire)
        server.expire(options.expire, {
          everyMs: options.expireEvery,
          onExpired: ({ space, records }) =>
            logger.info({ event: 'expired', space, records }, 'Old records were pruned'),
        })
      const url = await server.listen({ port, host })
      const stopped = untilStopped()
      const store = options.databaseUrl === undefined ? 'sqlite' : 'postgres'
      logger.info({ event: 'listening', url, store, auth: !!auth, schema: !!schema }, 'The server is ready')
      print(url)
      logger.info({ event: 'stopping', signal: await stopped }, 'The server is stopping')
      // A store that never answers would hold the process for good. Whatever was acknowledged is on disk already.
      const giveUp = () => {
        logger.error({ event: 'stop_timeout' }, 'The stop took too long, so the server exits without finishing it')
        process.exit(EXIT.unavailable)
      }
      startTimer(options.stopTimeout, giveUp, true)
    },
  )
}
