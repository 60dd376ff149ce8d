import type { Command } from 'commander'
import type { Memory } from '../../core/index.js'
import { type DeviceFlags, withDeviceFlags } from '../device-flags.js'
import { defineCommand } from '../flags.js'
import { untilStopped } from '../stop-signal.js'

/** A slow server delays a tool call by this much at most. */
const FRESH_MS = 1500

export function registerMcp(program: Command): void {
  const examples = [
    'mcp --data ~/.factweave',
    'mcp --data ~/.factweave --url wss://memory.example.com --token "$TOKEN"',
  ]
  const summary = 'Serve the memory to an MCP client, on standard input and output'
  withDeviceFlags(defineCommand(program, 'mcp', summary, examples)).action(async (flags: DeviceFlags) => {
    const { needPlace, withDevice } = await import('../device.js')
    needPlace(flags)
    await withDevice(flags, (memory) => serve(memory, flags))
  })
}

async function serve(memory: Memory, { data, timeout }: DeviceFlags): Promise<void> {
  const { StdioServerTransport } = await import('@modelcontextprotocol/sdk/server/stdio.js')
  const { reload } = await import('../../client/index.js')
  const { createMcpServer } = await import('../../integrations/mcp/public.js')
  let isFirst = true
  /** Offline, this machine's copy answers at once. */
  async function catchUp(): Promise<void> {
    const { connection } = memory.status
    if (connection === 'connected' || (isFirst && connection === 'connecting'))
      await memory.sync({ timeoutMs: Math.min(timeout, FRESH_MS) }).catch(() => {})
    isFirst = false
  }
  // With no copy here, an answer that the server has not confirmed would be a false "nothing is remembered".
  const refresh =
    data === undefined ? () => memory.sync({ timeoutMs: timeout }) : () => Promise.all([reload(memory), catchUp()])
  await createMcpServer(memory, { refresh }).connect(new StdioServerTransport())
  const ended = new Promise((resolve) => process.stdin.once('end', resolve).once('error', resolve))
  await Promise.race([ended, untilStopped()])
  process.stdin.destroy()
  // Calls that are under way still write and answer, and then their writes get a moment to reach the server.
  await new Promise((resolve) => setImmediate(resolve))
  await refresh().catch(() => {})
  await catchUp()
}
