import {
  type Commit,
  FactweaveError,
  fail,
  idOf,
  type Ledger,
  type Position,
  quote,
  type SyncPoint,
} from '../../core/index.js'
import type { Recovery } from '../disk/recovery.js'
import type { ServerSync } from './server-sync.js'

/** Asked again at each change: undefined means "not yet". */
type Check = () => SyncPoint | undefined

function failLeftOut(ledger: Ledger, server: ServerSync, writer: number, commit: string): never {
  const { actor } = ledger.authorOf(writer)
  const [how, advice] = actor
    ? [`as ${quote(actor)}`, 'Connect with a token for its actor.']
    : ['before its actor was known', 'It is offered again each minute. Give openMemory an actor to avoid this.']
  const from = quote(server.welcome?.actor ?? '')
  return fail(
    'forbidden',
    `The server does not take ${commit}, written ${how}, from ${from}. It stays on this device. ${advice}`,
  )
}

/** A wait that times out says what is in the way, where that is known. */
export function explainTimeout<T>(server: ServerSync, wait: Promise<T>): Promise<T> {
  return wait.catch((error: FactweaveError) => {
    const { state, error: trouble } = server.connection
    const obstacle =
      state === 'stopped' ? 'The memory is disconnected; call connect().' : (server.deferred ?? trouble)?.message
    throw error.code === 'timeout' && obstacle ? new FactweaveError('timeout', `${error.message} ${obstacle}`) : error
  })
}

/** A deletion's receipt also stands for the writes that it has `overtaken`, unless those have to wait for room. */
export function checkSynced(ledger: Ledger, server: ServerSync, commit: string, overtaken?: Commit) {
  return (own?: Position): SyncPoint | undefined => {
    const unsent = own ?? (overtaken && !server.connection.isFull && server.outbox.lacks(overtaken) && overtaken)
    if (!unsent) {
      if (server.isSettled) return server.covered
    } else if (server.uploader && server.isForeign(unsent.writer)) failLeftOut(ledger, server, unsent.writer, commit)
    if (server.connection.fatal) throw server.connection.fatal
    return undefined
  }
}

/** First all that was unsent at the call is acknowledged. Then a ping, whose pong follows all that the server has. */
export function checkSync(
  ledger: Ledger,
  server: ServerSync,
  ownWriters: ReadonlyMap<number, number>,
  recovery: Recovery,
): Check {
  let socket: unknown
  let unsent: Commit[] = []
  let ping = 0
  return () => {
    const { uploader, outbox, connection } = server
    if (connection.fatal) throw connection.fatal
    if (!uploader || recovery.isDue) return undefined
    // Each socket starts over: after a restore, the server lacks some of what it had.
    if (socket !== uploader) {
      socket = uploader
      unsent = [...outbox.commits.values()].flatMap((commits) => commits.slice(-1))
      ping = 0
    }
    unsent = unsent.filter(outbox.lacks)
    for (const { writer, clock } of unsent) {
      if (!server.isForeign(writer)) return undefined
      if (ownWriters.has(writer)) failLeftOut(ledger, server, writer, idOf(writer, clock))
    }
    ping ||= server.ping()
    return server.ponged >= ping && server.isSettled && !server.awaitsRevival ? server.covered : undefined
  }
}

/** Also ends once a full space has turned an upload away, which it does after sending all that it has. */
export function orFull(server: ServerSync, check: Check): Check {
  const { timesFull } = server.connection
  server.retryIfFull()
  return () => check() ?? (server.connection.timesFull > timesFull ? server.covered : undefined)
}
