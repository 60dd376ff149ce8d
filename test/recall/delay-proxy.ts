import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { onTestFinished } from 'vitest'

/** A loopback address that leads to the server at `url`, holding each chunk back for `delayMs()` and keeping their order. */
export async function delayProxy(url: string, delayMs: () => number): Promise<string> {
  const target = new URL(url)
  const sockets = []
  const relay = (from, to) => {
    let queue = Promise.resolve()
    const later = (action) => {
      queue = Promise.all([queue, sleep(delayMs())]).then(action)
    }
    from.on('data', (chunk) => later(() => to.write(chunk)))
    from.on('close', () => later(() => to.destroy()))
    from.on('error', () => to.destroy())
    sockets.push(from)
  }
  const proxy = createServer((near) => {
    const far = connect(Number(target.port), target.hostname)
    relay(near, far)
    relay(far, near)
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy()
    proxy.close()
  })
  return `ws://127.0.0.1:${proxy.address().port}${target.pathname}`
}
