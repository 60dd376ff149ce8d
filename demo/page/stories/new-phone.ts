import { loadThread, loadThreads } from 'factweave/prompt'
import type { DeviceName, DeviceOptions } from '../device.js'
import type { Scene, Story } from './scene.js'

const PATIENCE_MS = 120_000

interface Opening {
  readonly bytes: number
  readonly ms: number
}

/** Opens a device with nothing on its disk, up to where it shows the facts, the list of chats and the latest chat. */
async function measure(scene: Scene, name: DeviceName, options: Partial<DeviceOptions>): Promise<Opening> {
  let bytes = 0
  class CountingSocket extends WebSocket {
    constructor(url: string) {
      super(url)
      this.addEventListener('message', ({ data }) => {
        bytes += data.byteLength
      })
    }
  }
  const start = performance.now()
  const { memory } = await scene.open(name, { ...options, WebSocket: CountingSocket })
  await memory.sync({ timeoutMs: PATIENCE_MS })
  const [latest] = (await loadThreads(memory, { limit: 20 })).threads
  if (!latest || !(await loadThread(memory, latest.id)).messages.length) throw new Error('The history did not arrive.')
  return { bytes, ms: performance.now() - start }
}

function findings({ bytes, ms }: Opening, other: Opening) {
  const times = Math.round(bytes / other.bytes)
  return [
    {
      label: 'fetched',
      value: `${Math.round(bytes / 1000).toLocaleString('en')} kB`,
      flaw: times > 1 && `${times} times as much`,
    },
    { label: 'ready in', value: `${(ms / 1000).toFixed(2)} s` },
  ]
}

export const newPhone: Story = {
  title: 'A new phone',
  steps: [
    'The server is given three years of made-up chats.',
    'A new phone fetches the facts and the latest chats.',
    'Another new device loads it all.',
  ],
  async play(scene) {
    await scene.next()
    const { messages } = await scene.post<{ messages: number }>('years')
    await scene.next({ atOnce: true })
    const onDemand = await measure(scene, 'phone', { title: 'New phone', history: 'on-demand' })
    await scene.next()
    const whole = await measure(scene, 'browser', { title: 'A device that loads it all' })
    return [
      {
        title: 'Loading it all',
        how: `All ${messages.toLocaleString('en')} messages, and more each year.`,
        findings: findings(whole, onDemand),
      },
      {
        title: 'factweave, on demand',
        how: 'An older chat is fetched when you open it.',
        findings: findings(onDemand, whole),
      },
    ]
  },
}
