import type { Line, LiveRequest, Unsubscribe } from '../../core/index.js'
import type { Host } from '../host.js'
import { type Caller, LiveSession } from '../live/live-session.js'

/** The line of a memory in the server's own process, which is always connected. */
export class PeerLine implements Line {
  readonly socket = this
  hear: Line['hear']
  private session: LiveSession | undefined
  private readonly host: Host
  private readonly space: string
  private readonly caller: () => Caller

  constructor(host: Host, space: string, caller: () => Caller) {
    this.host = host
    this.space = space
    this.caller = caller
  }

  say(id: number, request: LiveRequest): void {
    const { host, space, caller } = this
    this.session ??= new LiveSession(host, space, {
      caller,
      send: (...note) => this.hear?.(...note),
      isBehind: () => false,
    })
    this.session.receive(id, request)
  }

  after(ms: number, call: () => void): Unsubscribe {
    return this.host.clock.after(ms, call)
  }

  close(): void {
    this.session?.leave()
  }
}
