import { guess } from './guess.js'
import { handoffStory } from './handoff.js'
import { lastingReply } from './lasting-reply.js'
import { longChat } from './long-chat.js'
import { newPhone } from './new-phone.js'
import { offlineMerge } from './offline-merge.js'
import { staleTab } from './stale-tab.js'

export const STORIES = [staleTab, guess, offlineMerge, handoffStory, longChat, lastingReply, newPhone] as const
