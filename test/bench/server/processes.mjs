import { fork } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { signToken } from '../../../dist/server/public.js'

const secret = randomUUID()

/** Runs `work` on new server processes. Ours has auth on, with a grant whose keys must be checked. */
export async function withServers(name, work, { count = 1, databaseUrl = '' } = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'factweave-bench-'))
  const token = await signToken({ actor: 'bench', spaces: ['*'], writeKeys: ['key.*'], threads: true }, { secret })
  const options = { execArgv: [], stdio: ['ignore', 'ignore', 'inherit', 'ipc'] }
  const children = Array.from({ length: count }, () =>
    fork(new URL('host.mjs', import.meta.url), [name, dir, secret, databaseUrl], options),
  )
  const exits = children.map((child) => once(child, 'exit'))
  const nodeOf = async (child, index) => {
    const died = () => exits[index].then(() => Promise.reject(new Error(`${name} exited.`)))
    const reply = async () => (await Promise.race([once(child, 'message'), died()]))[0]
    return { name, token, port: await reply(), usage: () => child.send('usage') && reply() }
  }
  try {
    return await work(await Promise.all(children.map(nodeOf)))
  } finally {
    for (const child of children) child.kill('SIGKILL')
    await Promise.all(exits)
    rmSync(dir, { recursive: true })
  }
}
