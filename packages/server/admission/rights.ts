import { CONSOLIDATED, NOTE, type Schema, SOURCES, type StoredRecord } from '../../core/index.js'
import { fitOf, type Grant } from '../auth/grant.js'

/** A grant with its defaults worked out. */
export class Rights {
  readonly grant: Grant
  readonly maxRank: number
  /** It may write every record that a device can, erasing and pruning aside. */
  readonly isUnlimited: boolean
  private readonly hasAllKeys: boolean
  private readonly scopes: readonly string[]
  private readonly notes: boolean
  private readonly consolidate: boolean
  private readonly threads: boolean

  constructor(grant: Grant) {
    this.grant = grant
    this.maxRank = SOURCES.indexOf(grant.maxSource ?? 'stated')
    const hasAllKeys = (grant.writeKeys?.includes('*') ?? true) && !grant.readOnlyKeys?.length
    const isTrusted = hasAllKeys && this.maxSourceIsStated
    this.hasAllKeys = hasAllKeys
    this.scopes = grant.scopes ?? (hasAllKeys ? ['*'] : [])
    this.notes = grant.notes ?? hasAllKeys
    this.consolidate = grant.consolidate ?? isTrusted
    this.threads = grant.threads ?? isTrusted
    this.isUnlimited =
      isTrusted && !grant.readOnly && this.scopes.includes('*') && this.notes && this.consolidate && this.threads
  }

  get maxSourceIsStated(): boolean {
    return this.maxRank === SOURCES.length - 1
  }

  get mayAnswer(): boolean {
    return this.threads && !this.grant.readOnly
  }

  /** It may delete anything, so it can be believed about what was deleted. */
  get erasesAnything(): boolean {
    return this.isUnlimited && !!this.grant.erase
  }

  coversScope(scope: string): boolean {
    return fitOf(this.scopes, scope) > 0
  }

  /** A grant may call a renamed key by any of its names. */
  coversKey(key: string, scope: string, schema: Schema | undefined): boolean {
    if (scope) return this.coversScope(scope)
    const { writeKeys = ['*'], readOnlyKeys = [] } = this.grant
    const names = schema?.lineageOf?.(key)?.names ?? [key]
    const fit = (patterns: readonly string[]) => Math.max(...names.map((name) => fitOf(patterns, name)))
    return fit(writeKeys) > fit(readOnlyKeys)
  }

  /** Why it may not write this claim, note or other content. The reason names no key and no value. */
  objectionTo(record: StoredRecord, schema?: Schema): string | undefined {
    if (this.isUnlimited) return undefined
    if (record.rank > this.maxRank) return `The grant allows no source above "${SOURCES[this.maxRank]}".`
    switch (record.type) {
      case 'claim':
        if (this.coversKey(record.key, record.topic, schema)) return undefined
        return record.topic ? 'The grant does not list this scope.' : 'The grant does not allow writing this key.'
      case NOTE:
        return this.notes ? undefined : 'The grant lacks the right "notes".'
      case CONSOLIDATED:
        return this.consolidate ? undefined : 'The grant lacks the right "consolidate".'
      // An agent's bookkeeping, which no prompt shows. A derivation's run stands for guesses on any key.
      case 'tool-call':
        return record.value === null ? undefined : 'The mark of a tool call holds no value.'
      case 'derivation':
        return this.hasAllKeys || this.threads
          ? undefined
          : 'A grant with limited keys needs the right "threads" to derive.'
      case 'unknown':
        return 'The record is in a later format, which this server cannot check against a limited grant.'
      default:
        return this.threads ? undefined : 'The grant lacks the right "threads".'
    }
  }
}
