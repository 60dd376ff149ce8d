import { type Commit, type Ledger, SERVER_ACTOR, type SystemValues, writerIdOf } from '../../core/index.js'
import type { Rights } from './rights.js'

/** Room for the three names in a writer's first record, which can be neither refused nor erased. */
const FIRST_RECORD_LENGTH = 8 * 1024

export type Authorship =
  /** The sender's own. With `unbound`, the server must first record that. */
  | 'own'
  | 'unbound'
  | 'relayed'
  /** A server's refusals and bindings, coming back after a restore. */
  | 'server'
  /** Not the sender's to upload. */
  | 'foreign'
  /** Perhaps the sender's, but that cannot be told yet. */
  | 'disputed'

export interface Claimant {
  readonly rights: Rights | undefined
  /** The store was restored so lately that it may have forgotten whose a writer is. */
  readonly isHealing: boolean
  /** The actor that a binding in the same upload names, for each writer. */
  readonly bindings: ReadonlyMap<number, string>
}

/** The value of a writer's first record, if the commit is just that and the id follows from it. */
function introduction({ writer, size, records: [first] }: Commit): SystemValues['writer'] | undefined {
  if (size !== 1 || first?.type !== 'writer' || first.body.length > FIRST_RECORD_LENGTH) return undefined
  const value = first.value as SystemValues['writer']
  return writerIdOf(value.actor, value.nonce) === writer ? value : undefined
}

/** Whose the writer is, given the first of its commits that the ledger lacks. */
export function authorshipOf(ledger: Ledger, commit: Commit, { rights, isHealing, bindings }: Claimant): Authorship {
  const isNew = commit.clock === 0
  const introduced = isNew ? introduction(commit) : undefined
  if (isNew && !introduced) return 'foreign'
  const known = introduced?.actor ?? ledger.authorOf(commit.writer).actor
  if (!rights) return known === SERVER_ACTOR ? 'server' : 'own'

  const { actor, relay } = rights.grant
  if (known === actor) return 'own'
  if (known === SERVER_ACTOR) return relay && rights.erasesAnything ? 'server' : 'foreign'
  if (known !== undefined) return relay ? 'relayed' : 'foreign'
  // The writer names no actor, so it goes to whoever brings it first. That must not be a peer that only read it.
  if ((bindings.get(commit.writer) ?? actor) !== actor) return relay && rights.erasesAnything ? 'relayed' : 'foreign'
  return rights.isUnlimited || (isNew && !isHealing) ? 'unbound' : 'disputed'
}

export function bindingsIn(commits: readonly Commit[]): Map<number, string> {
  const bindings = new Map<number, string>()
  for (const { records } of commits) {
    for (const record of records) {
      if (record.type !== 'binding') continue
      const { writer, actor } = record.value as SystemValues['binding']
      bindings.set(writer, actor)
    }
  }
  return bindings
}
