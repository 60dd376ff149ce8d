/** What a session needs of a WebSocket. Messages are binary, whole and in order. */
export interface Socket {
  send(message: Uint8Array): void
  close(code: number, reason: string): void
  /** Bytes sent but not yet taken by the network. Whoever reports any must call `drained` when they have gone. */
  readonly bufferedAmount?: number
  /** Asks for no more messages for now. Those that come anyway are kept. */
  pause?(): void
  resume?(): void
}

/** What the owner of a socket tells its session. None of these throws. */
export interface SocketListener {
  receive(message: Uint8Array): void
  drained(): void
  closed(): void
}

export type Headers = Readonly<Record<string, string | string[] | undefined>>

/** Who asks for a space. */
export interface Credentials {
  readonly space: string
  readonly token?: string | undefined
  /** Of the HTTP request. Left out where a page of a foreign origin made it, so that its cookies count for nothing. */
  readonly headers?: Headers | undefined
}

/** What the request for a socket says. A stock provider sends no hello, so its URL names its app's version. */
export interface Caller extends Credentials {
  readonly appVersion?: string | null | undefined
}
