/** Nothing is learned from such a thread, and no search finds it. Its id says so, so no replica can hear of that too late. */
export const isTemporary = (threadId: string): boolean => threadId.endsWith('#temporary')
