import type { Command } from 'commander'
import type { Hub } from '../../server/index.js'
import { defineCommand, flags } from '../flags.js'
import { notify, printData } from '../output.js'
import { withStoreFlags } from '../server-flags.js'
import type { StoreFlags } from '../stores.js'

type SpaceFlags = StoreFlags & { json?: boolean }

async function withHub<T>(options: StoreFlags, work: (hub: Hub) => Promise<T>): Promise<T> {
  const { closing, existingStore } = await import('../stores.js')
  const { Hub } = await import('../../server/index.js')
  return closing(new Hub({ store: existingStore(options), auth: false }), work)
}

/** The name is an argument, so that a stray FACTWEAVE_SPACE never chooses it. */
export function registerDeleteSpace(program: Command): void {
  const summary = 'Delete a space for good, and have its devices clear themselves'
  withStoreFlags(defineCommand(program, 'delete-space <space>', summary, ['delete-space u1 --data ./data']))
    .addOption(flags.json())
    .action(async (space: string, options: SpaceFlags) => {
      const wasStored = await withHub(options, async (hub) => {
        const spaces = await hub.store.spaces()
        await hub.deleteSpace(space)
        return spaces.includes(space)
      })
      if (!wasStored) notify('warning: The store held nothing under that name. If it was mistyped, use reopen-space.')
      const advice = options.databaseUrl === undefined ? '' : " Run `factweave scrub` to clear the tables' files."
      printData(options, { deleted: true, wasStored }, () => `Deleted. Its devices clear themselves.${advice}`)
    })
}

export function registerReopenSpace(program: Command): void {
  const summary = 'Let a deleted space be used again, empty'
  withStoreFlags(defineCommand(program, 'reopen-space <space>', summary, ['reopen-space u1 --data ./data']))
    .addOption(flags.json())
    .action(async (space: string, options: SpaceFlags) => {
      const reopened = await withHub(options, (hub) => hub.reopenSpace(space))
      const text = reopened ? 'Reopened. Its earlier tokens and devices stay out.' : 'That space is not deleted.'
      printData(options, { reopened }, () => text)
    })
}
