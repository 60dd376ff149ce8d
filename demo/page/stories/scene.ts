import { createAssistant } from 'factweave/ai-sdk'
import { loadThread } from 'factweave/prompt'
import { assistantOptions } from '../../shared/assistant.js'
import { FIRST_THREAD } from '../../shared/schema.js'
import { type Device, type DeviceName, type DeviceOptions, openDevice } from '../device.js'
import { Requests, socketUrl } from '../requests.js'
import type { Side } from './outcome.js'
import { tabStorage } from './tab-storage.js'

export interface Story {
  readonly title: string
  readonly steps: readonly string[]
  play(scene: Scene): Promise<readonly Side[]>
}

/** What the page shows of a story. */
export interface Progress {
  /** How many steps have begun. */
  readonly begun: number
  /** A text stands for a device that is not open. */
  readonly seats: Readonly<Record<DeviceName, Device | string>>
  readonly tab: DeviceName | 'prompt'
  readonly outcome?: readonly Side[] | undefined
  readonly failure?: string | undefined
}

const PATIENCE_MS = 30_000
const POLL_MS = 15
const NO_SERVER = 'It needs the server. Is npm start still running?'

/** One playing of a story, with devices, a space and a server of its own. Ending it leaves nothing of them. */
export class Scene {
  readonly space = `story-${crypto.randomUUID()}`
  readonly requests = new Requests()
  readonly story: Story
  progress: Progress = { begun: 0, seats: { phone: '', browser: '' }, tab: 'phone' }
  private readonly stepMs: number
  private readonly standIn = createAssistant(assistantOptions(this.requests.tell))
  private readonly disks = { phone: tabStorage(), browser: tabStorage() }
  private readonly listeners = new Set<() => void>()
  private readonly ended = new AbortController()

  constructor(story: Story, stepMs: number) {
    this.story = story
    this.stepMs = stepMs
  }

  readonly subscribe = (listener: () => void) => {
    this.listeners.add(listener)
    return () => void this.listeners.delete(listener)
  }

  /** It never rejects. The devices stay open afterwards, to be tried. */
  async play(): Promise<void> {
    try {
      await this.openStage()
      this.update({ outcome: await this.story.play(this) })
      this.hideOutcomeOnErasure()
    } catch (error) {
      this.update({ failure: (error as Error).message })
    }
  }

  end(): void {
    this.ended.abort()
    for (const memory of this.requests.memories) void memory.close()
  }

  /** Shows the next step, once the reader has had time for the one before. */
  async next({ atOnce = !this.progress.begun } = {}): Promise<void> {
    if (!atOnce) await this.pause(this.stepMs)
    this.update({ begun: this.progress.begun + 1 })
  }

  show(tab: Progress['tab']): void {
    this.update({ tab })
  }

  async open(name: DeviceName, options: Partial<DeviceOptions> = {}): Promise<Device> {
    const { space, standIn } = this
    const device = await openDevice(name, {
      space,
      url: socketUrl('story'),
      storage: this.disks[name],
      standIn,
      ...options,
    })
    this.requests.memories.add(device.memory)
    if (this.ended.signal.aborted) this.end()
    this.seat(name, device)
    return device
  }

  async openBoth(): Promise<[phone: Device, browser: Device]> {
    const devices = await Promise.all([this.open('phone'), this.open('browser')])
    await this.meet(...devices)
    return devices
  }

  async close({ name, memory }: Device, note: string): Promise<void> {
    this.seat(name, note)
    this.requests.memories.delete(memory)
    await memory.close()
  }

  /** Brings the devices online, and waits until each has all that the others wrote. */
  async meet(...devices: Device[]): Promise<void> {
    for (const device of devices) device.setOnline(true)
    for (const { memory } of [...devices, ...devices]) await memory.sync({ timeoutMs: PATIENCE_MS })
  }

  /** Resolves once the reply is there. */
  async say(device: Device, text: string): Promise<void> {
    const thread = await loadThread(device.memory, FIRST_THREAD)
    await device.ask(thread, text)
    await this.until(() => !thread.live)
  }

  async until(isSo: () => unknown): Promise<void> {
    for (let waited = 0; !isSo(); waited += POLL_MS) {
      if (waited > PATIENCE_MS) throw new Error(NO_SERVER)
      await this.pause(POLL_MS)
    }
  }

  async fetch(route: string, body: object = {}, signal = this.ended.signal): Promise<Response> {
    const response = await fetch(`http://${location.host}/api/${route}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ ...body, space: this.space }),
      signal,
    }).catch(() => {
      throw new Error(NO_SERVER)
    })
    if (!response.ok) throw new Error((await response.json()).error)
    return response
  }

  async post<Answer>(route: string, body?: object): Promise<Answer> {
    return (await this.fetch(route, body)).json()
  }

  /** The server keeps the stage for as long as this socket is open. */
  private openStage(): Promise<unknown> {
    const socket = new WebSocket(socketUrl(`stage/${this.space}`))
    this.requests.listenTo(socket)
    this.ended.signal.addEventListener('abort', () => socket.close())
    return new Promise((resolve, reject) => {
      socket.addEventListener('open', resolve)
      socket.addEventListener('error', () => reject(new Error(NO_SERVER)))
    })
  }

  /** An outcome repeats facts, so it must not outlive their erasure. */
  private hideOutcomeOnErasure(): void {
    for (const memory of this.requests.memories) {
      const view = memory.pin()
      memory.subscribe(() => view.lostRecords && this.update({ outcome: [] }))
    }
  }

  private async pause(ms: number): Promise<void> {
    await new Promise((resolve) => setTimeout(resolve, ms))
    this.ended.signal.throwIfAborted()
  }

  private seat(name: DeviceName, occupant: Device | string): void {
    this.update({ seats: { ...this.progress.seats, [name]: occupant } })
  }

  private update(change: Partial<Progress>): void {
    this.progress = { ...this.progress, ...change }
    for (const listener of this.listeners) listener()
  }
}
