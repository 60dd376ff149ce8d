import { existsSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { type Command, Option } from 'commander'
import { SOURCES, type Source } from '../../core/index.js'
import type { Grant } from '../../server/auth/grant.js'
import { defineCommand, duration, flags, repeated, setting } from '../flags.js'
import { notify, printData } from '../output.js'
import { dataFlag, secretFlag } from '../server-flags.js'

type Rights = Pick<
  Grant,
  'actor' | 'readOnly' | 'notes' | 'consolidate' | 'threads' | 'erase' | 'relay' | 'private' | 'admin'
>

interface TokenFlags extends Rights {
  space: string[]
  maxSource?: Source
  writeKey?: string[]
  readOnlyKey?: string[]
  scope?: string[]
  expiresIn: number
  data: string
  secret?: string
  issuer?: string
  audience?: string
  json?: boolean
}

const SWITCHES = {
  erase: 'erase and prune what it could have written (default: only if no flag limits the token)',
  notes: 'write raw notes (default: unless its keys are limited)',
  consolidate: 'mark notes as consolidated (default: unless its keys or source are limited)',
  threads: 'write messages and journals (default: unless its keys or source are limited)',
}

function grantOf(options: TokenFlags): Grant {
  const { actor, readOnly, maxSource, notes, consolidate, threads, relay } = options
  const lists = { writeKeys: options.writeKey, readOnlyKeys: options.readOnlyKey, scopes: options.scope }
  const isLimited =
    readOnly ||
    (maxSource ?? 'stated') !== 'stated' ||
    Object.values(lists).some(Boolean) ||
    [notes, consolidate, threads].includes(false)
  // A token with no limit is for the user's own device, and a user may erase their own memory.
  const erase = options.erase ?? !isLimited
  return {
    actor,
    spaces: options.space,
    readOnly,
    maxSource,
    ...lists,
    notes,
    consolidate,
    threads,
    erase,
    relay,
    private: options.private,
    admin: options.admin,
  }
}

async function secretIn(data: string): Promise<string> {
  const { loadSecret } = await import('../../server/auth/secret-file.js')
  if (!existsSync(join(data, 'secret')))
    notify(`Making a new secret in ${resolve(data)}. Start the server with the same --data.`)
  return loadSecret(data)
}

export function registerToken(program: Command): void {
  const command = defineCommand(program, 'token', 'Print a token that grants one actor some spaces', [
    'token --data ./data --space u1 --actor phone',
    "token --data ./data --space 'u*' --actor extractor --max-source inferred --write-key 'pref.*'",
  ])
    .requiredOption('--space <pattern>', 'a space that it may open; a final * matches any rest; repeatable', repeated)
    .requiredOption('--actor <name>', 'whose records these are')
    .option('--read-only', 'write nothing')
    .addOption(new Option('--max-source <source>', 'the most trusted source that it may name').choices(SOURCES))
    .option('--write-key <pattern>', 'write only these keys; repeatable', repeated)
    .option('--read-only-key <pattern>', 'do not write these keys; repeatable', repeated)
    .option('--scope <pattern>', "write only these scopes, such as an integration's; repeatable", repeated)
  for (const [name, meaning] of Object.entries(SWITCHES))
    command.option(`--${name}`, meaning).option(`--no-${name}`, 'withhold that')
  command
    .option('--relay', "upload other actors' records, and so write in their name")
    .option('--private', 'read and write the private context of prompts: for a back end, never a device')
    .option('--admin', 'delete and reopen its spaces over HTTP: for a back end, never a device')
    .addOption(
      new Option('--expires-in <duration>', 'its lifetime').argParser(duration).default(30 * 86_400_000, '30d'),
    )
    .addOption(dataFlag())
    .addOption(secretFlag())
    .addOption(setting('--issuer <name>', 'the issuer to name, if the server demands one'))
    .addOption(setting('--audience <name>', 'the audience to name, if the server demands one'))
    .addOption(flags.json())
    .action(async (options: TokenFlags) => {
      const { signToken } = await import('../../server/auth/tokens.js')
      const { issuer, audience, secret = await secretIn(options.data) } = options
      const issuedAt = Date.now()
      const grant = {
        ...grantOf(options),
        tokenId: crypto.randomUUID(),
        issuedAt,
        expiresAt: issuedAt + options.expiresIn,
      }
      const token = await signToken(grant, { secret, issuer, audience })
      printData(options, { token, grant }, () => token)
    })
}
