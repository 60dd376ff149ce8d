/** A space that has changed since a feed last dealt with it. */
export interface Due {
  readonly space: string
  readonly seq: number
}

/**
 * Each feed's place in each space. A write makes its space due in every feed, in the write's own transaction, so no
 * crash can lose that. Times are epoch milliseconds.
 */
export interface FeedTables {
  /** A new feed starts with every space due. To add one again changes nothing. */
  add(feed: string): Promise<void>
  remove(feed: string): Promise<void>
  /** Some that are due by `now` and that nobody holds, which are then held `until`. */
  take(feed: string, now: number, until: number, limit: number): Promise<Due[]>
  /** Never shortens a hold. */
  hold(feed: string, space: string, until: number): Promise<void>
  /**
   * Lets it go. It stays due if it has changed since it was taken, or else is due again at `againAt`, if ever. With
   * `rests`, nobody takes it before `againAt`, however it changes.
   */
  finish(feed: string, due: Due, againAt: number | undefined, rests?: boolean): Promise<void>
}

/** What the nodes of one store share beside the spaces. None of it is in a backup. */
export interface Services {
  readonly feeds: FeedTables
  /** Random bytes, the same on every node. */
  secret(): Promise<Uint8Array>
}
