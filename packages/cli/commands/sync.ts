import type { Command } from 'commander'
import type { Memory } from '../../core/index.js'
import { OWN_FOLDER } from '../../integrations/folder/paths.js'
import type { FolderEvent, FolderOptions } from '../../integrations/folder/public.js'
import { type DeviceFlags, withDeviceFlags } from '../device-flags.js'
import { EXIT } from '../exit-codes.js'
import { defineCommand, flags } from '../flags.js'
import { inert, notify, print } from '../output.js'
import { untilStopped } from '../stop-signal.js'

type Flags = DeviceFlags & { once?: boolean; allowEmpty?: boolean; json?: boolean }
type Run = (options?: FolderOptions) => Promise<void>

export function registerSync(program: Command): void {
  const examples = [
    'sync ~/.claude --url wss://memory.example.com --token "$TOKEN"',
    'sync ./memory --data ~/.factweave --once',
  ]
  const command = defineCommand(
    program,
    'sync <dir>',
    "Keep a folder's Markdown files and skills the same on several machines",
    examples,
  )
  withDeviceFlags(command, `the folder that holds this machine's copy of the memory (default: <dir>/${OWN_FOLDER})`)
    .option('--once', 'sync once and exit, instead of watching')
    .option('--allow-empty', 'take a folder with no file left for deletions, instead of restoring it')
    .addOption(flags.json())
    .action(async (dir: string, given: Flags) => {
      const { withDevice } = await import('../device.js')
      const { ownFolderIn, syncFolder } = await import('../../integrations/folder/index.js')
      const onEvent = (event: FolderEvent) => {
        if (given.json) print(JSON.stringify(event))
        else print(inert(`${event.type} ${event.path}${event.reason ? `: ${event.reason}` : ''}`))
        if (given.once && event.type === 'failed') process.exitCode = EXIT.failed
      }
      await withDevice({ ...given, data: given.data ?? ownFolderIn(dir) }, (memory) => {
        const run: Run = (options) =>
          syncFolder(memory, dir, { stateDir: given.data, allowEmpty: given.allowEmpty, onEvent, ...options })
        return (given.once ? syncOnce : watch)(memory, given, run)
      })
    })
}

// Both hear from the server first, so that a file that is here and there already is joined, not written twice.

async function syncOnce(memory: Memory, flags: Flags, run: Run): Promise<void> {
  const { trackDelivery, exchange, keptHere } = await import('../device.js')
  const failure = await exchange(memory, flags).catch((error: Error) => error)
  const deliver = trackDelivery(memory, flags)
  await run()
  if (failure) keptHere(failure)
  await deliver().catch(keptHere)
}

async function watch(memory: Memory, flags: Flags, run: Run): Promise<void> {
  const { exchange } = await import('../device.js')
  const stopping = new AbortController()
  const { signal } = stopping
  untilStopped().then(() => stopping.abort())
  await exchange(memory, flags, signal).catch((error) => {
    if (error.code === 'timeout') notify(`warning: ${error.message} Working offline until it does.`)
    else if (!signal.aborted) throw error
  })
  notify('Watching. Stop with Ctrl-C.')
  await run({ watch: true, signal })
  if (memory.status.connection === 'connected') await exchange(memory, flags)
}
