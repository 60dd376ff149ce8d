import {
  type Change,
  type Commit,
  createMemory,
  type Fields,
  fail,
  isDeletion,
  type Ledger,
  type Memory,
  quote,
  Replica,
  type Schema,
  type Source,
  type StoredRecord,
  type Unsubscribe,
  type WaitOptions,
  Writer,
} from '../../core/index.js'
import { objectionTo } from '../admission/objections.js'
import { excessOf, quotaError } from '../admission/quota.js'
import { Rights } from '../admission/rights.js'
import type { Gate } from '../auth/gate.js'
import type { Grant } from '../auth/grant.js'
import type { Host } from '../host.js'
import { agentPresence } from '../live/agent-presence.js'
import type { Peer } from './peer.js'
import { PeerLine } from './peer-line.js'
import type { PeerLink } from './peer-link.js'

export interface PeerOptions<S extends Schema = Schema> extends WaitOptions {
  schema: S
  space: string
  /** Default: the grant's, or else `server`. */
  actor?: string | undefined
  /** The default for this handle's writes. */
  source?: Source | undefined
  session?: string | undefined
  now?: (() => number) | undefined
  /** `all`, the default, loads every message before `open` resolves. With `on-demand`, each is fetched when it is needed. */
  history?: 'all' | 'on-demand' | undefined
  /** Limits the handle to a caller's rights: a write beyond them throws `forbidden`, and writes nothing. */
  grant?: Grant | undefined
  /**
   * What the handle reads goes to the grant's holder.
   * @internal
   */
  isRemote?: boolean | undefined
}

/** Lends a shared writer to one handle, and has each commit checked before any clock is used up. */
class CheckedWriter extends Writer {
  private readonly shared: Writer
  private readonly check: (records: readonly StoredRecord[]) => void

  constructor(shared: Writer, check: CheckedWriter['check']) {
    super(shared.author, shared.random)
    this.shared = shared
    this.check = check
  }

  override draft(ledger: Ledger, index: number, fields: Fields): StoredRecord {
    return this.shared.draft(ledger, index, fields)
  }

  override finish(records: readonly StoredRecord[]): Commit[] {
    this.check(records)
    return this.shared.finish(records)
  }
}

/** Its subscriptions end with its link. */
class PeerReplica extends Replica {
  override subscribe(listener: (change: Change) => void): Unsubscribe {
    return (this.link as PeerLink).own(super.subscribe(listener))
  }

  override scoped(scope: string, schema: Schema): Replica {
    return new PeerReplica(super.scoped(scope, schema).options)
  }
}

export function memoryOn<S extends Schema>(
  peer: Peer,
  link: PeerLink,
  { schema, space, source, session, now, grant, isRemote }: PeerOptions<S>,
  host: Host,
  gate: Gate,
): Memory<S> {
  const { ledger, room } = peer
  const { limits, clock } = host
  const rights = grant && new Rights(grant)
  const check = (records: readonly StoredRecord[]) => {
    if (grant) gate.check(grant, space)
    const objection = objectionTo(ledger, records, { rights, schema: host.schemaOf(space), ...limits })
    const key = objection?.record?.key
    if (objection) fail(objection.code, (key ? `Cannot write ${quote(key)}. ` : '') + objection.message)
    if (excessOf(room, limits) > 0 && !records.some(isDeletion)) throw quotaError(room, limits)
  }
  const vet =
    rights &&
    (({ size, records }: Commit) => {
      const { actor, relay } = rights.grant
      gate.check(rights.grant, space)
      if (relay && rights.erasesAnything) return
      if (!relay && records.some((record) => record.actor !== actor))
        fail('forbidden', 'The grant lacks the right "relay", which the records of another actor need.')
      if (records.length < size && !rights.erasesAnything) fail('forbidden', 'The grant lacks the right "erase".')
      check(records.filter(({ type }) => type !== 'writer'))
    })
  const writer = new CheckedWriter(peer.writer, check)
  const options = { space, schema, ledger, writer, link, source, session, now: now ?? (() => clock.now()) }
  const attend = agentPresence(host, {
    space,
    actor: writer.author.actor,
    session,
    checkGrant: grant && (() => gate.check(grant, space)),
    onClose: (stop) => link.own(stop),
  })
  const line = new PeerLine(host, space, () => {
    if (grant) gate.check(grant, space)
    return { actor: writer.author.actor, rights, isApp: !isRemote }
  })
  link.line = line
  link.own(() => line.close())
  return createMemory<S>(new PeerReplica({ ...options, guarded: true, vet, attend }))
}
