import { FactweaveError, fail } from '../../core/index.js'

interface PoolClient {
  query(config: { text: string; values?: unknown[] }): Promise<unknown>
  on(event: 'error', listener: () => void): unknown
  on(event: 'notification', listener: (message: { channel?: string; payload?: string | undefined }) => void): unknown
  off(event: 'error', listener: () => void): unknown
  release(destroy?: boolean): void
}

/** The part of a `pg.Pool` that the store uses. */
export interface PostgresPool {
  connect(): Promise<PoolClient>
  readonly options?: { readonly max?: number | undefined }
}

/** Without `values`, `text` may hold several statements, and the rows are those of the last. */
export type Query = <Row>(text: string, values?: unknown[]) => Promise<Row[]>

export interface Connection {
  readonly query: Query
  onNotification(channel: string, listener: (payload: string) => void): void
  /** Destroying a connection also rolls back its transaction, even if the database no longer answers. */
  release(destroy: boolean): void
}

const CONNECT_TIMEOUT_MS = 10_000
/** A network that drops packets gives no error of its own for many minutes. */
const QUERY_TIMEOUT_MS = 60_000

function storageFailed(cause: unknown): never {
  // Node gives no message when every address of a host refuses.
  const { message, code } = cause as NodeJS.ErrnoException
  throw new FactweaveError('storage_failed', `PostgreSQL failed: ${message || code}`, { cause })
}

/** Our own pool, or the app's, which is never ended here. */
export class Database {
  private readonly source: string | PostgresPool
  private own: Promise<PostgresPool & { end(): Promise<void> }> | undefined

  constructor(source: string | PostgresPool) {
    const isValid =
      typeof source === 'string' ? /^postgres(ql)?:\/\//.test(source) : typeof source?.connect === 'function'
    // The text is not quoted, as it may hold a password.
    if (!isValid) fail('invalid_argument', 'Name the database by a URL that starts with postgres://, or by a pg.Pool.')
    this.source = source
  }

  /** Whether one connection can be held for good without starving the rest. */
  get canSpareOne(): boolean {
    return typeof this.source === 'string' || this.source.options?.max !== 1
  }

  async connect(timeoutMs = QUERY_TIMEOUT_MS): Promise<Connection> {
    const client = await this.pool()
      .then((pool) => pool.connect())
      .catch(storageFailed)
    // The next query reports a broken connection. With no listener, its event would end the process.
    const ignore = () => {}
    client.on('error', ignore)
    return {
      async query<Row>(text: string, values?: unknown[]) {
        const config = { text, values, query_timeout: timeoutMs }
        const results = [await client.query(config).catch(storageFailed)].flat() as { rows: Row[] }[]
        return results.at(-1)?.rows ?? []
      },
      onNotification: (name, listener) =>
        void client.on('notification', ({ channel = name, payload = '' }) => channel === name && listener(payload)),
      release(destroy) {
        if (!destroy) client.off('error', ignore)
        client.release(destroy)
      },
    }
  }

  /** Lends a connection. If `work` throws, whatever it had not committed is rolled back. */
  async use<T>(work: (query: Query) => Promise<T>, timeoutMs?: number): Promise<T> {
    const connection = await this.connect(timeoutMs)
    let hasFailed = true
    try {
      const result = await work(connection.query)
      hasFailed = false
      return result
    } finally {
      connection.release(hasFailed)
    }
  }

  async end(): Promise<void> {
    await (await this.own)?.end()
  }

  private async pool(): Promise<PostgresPool> {
    const { source } = this
    if (typeof source !== 'string') return source
    this.own ??= import('pg').then(({ default: pg }) =>
      new pg.Pool({
        connectionString: source,
        fallback_application_name: 'factweave',
        connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
        keepAlive: true,
        // The pool drops an idle connection that breaks, and makes another when it needs one.
      }).on('error', () => {}),
    )
    return this.own
  }
}
