import { eventsRoute } from './events-route.js'
import { factsRoute, historyRoute, packRoute } from './read-routes.js'
import { finishRoute, leaseRoute, prepareRoute, stepRoute, streamRoute } from './reply-routes.js'
import { pendingNotesRoute, searchRoute } from './search-routes.js'
import { deleteRoute, reopenRoute } from './space-routes.js'
import { appendRoute, askRoute, messagesRoute, threadInfoRoute, threadsRoute, turnRoute } from './thread-routes.js'
import { eraseRoute, notesRoute, writeRoute } from './write-routes.js'

export const ROUTES = [
  ...[writeRoute, notesRoute, pendingNotesRoute, factsRoute, historyRoute, eraseRoute, packRoute, searchRoute],
  ...[threadsRoute, threadInfoRoute, messagesRoute, appendRoute, askRoute, turnRoute, eventsRoute],
  ...[leaseRoute, prepareRoute, streamRoute, stepRoute, finishRoute],
  ...[deleteRoute, reopenRoute],
]
