import { type Command, Option } from 'commander'
import { fail } from '../../core/base/errors.js'
import { defineCommand, flags } from '../flags.js'
import { printData } from '../output.js'
import { withStoreFlags } from '../server-flags.js'
import type { StoreFlags } from '../stores.js'

type RevokeFlags = StoreFlags & { token?: string; tokenId?: string; actor?: string; space?: string; json?: boolean }

async function idIn(token: string): Promise<string> {
  const { decodeJwt } = await import('jose')
  let id: string | undefined
  try {
    id = decodeJwt(token).jti
  } catch {
    fail('invalid_argument', '--token is not a JWT.')
  }
  return id ?? fail('invalid_argument', 'That token has no id (jti). Revoke its --actor instead.')
}

export function registerRevoke(program: Command): void {
  const command = defineCommand(program, 'revoke', 'End the tokens issued so far that match every flag given', [
    'revoke --data ./data --actor phone --space u1',
    'revoke --data ./data --token "$LEAKED"',
  ])
    // These ignore the environment: a stray FACTWEAVE_SPACE must not narrow what is revoked.
    .addOption(new Option('--token <token>', 'this one token').conflicts('tokenId'))
    .option('--token-id <id>', 'the token with this id (jti)')
    .option('--actor <name>', "this actor's tokens")
    .option('--space <name>', 'access to this one space')
  withStoreFlags(command)
    .addOption(flags.json())
    .action(async (options: RevokeFlags) => {
      const { token, actor, space, tokenId = token && (await idIn(token)) } = options
      const target = { tokenId, actor, space }
      if (Object.values(target).every((name) => name === undefined))
        fail('invalid_argument', 'Say what to revoke, with --token, --token-id, --actor or --space.')
      if (space?.endsWith('*') || actor?.endsWith('*'))
        fail('invalid_argument', 'revoke takes exact names, not patterns. Leave --space out for every space.')
      const { closing, existingStore } = await import('../stores.js')
      const { Hub } = await import('../../server/index.js')
      await closing(new Hub({ store: existingStore(options), auth: false }), (hub) => hub.revoke(target))
      printData(options, target, () => 'Revoked. Running servers close the connections that it covers.')
    })
}
