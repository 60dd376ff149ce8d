import { factsRoute, historyRoute, packRoute } from './read-routes.js'
import { eraseRoute, notesRoute, writeRoute } from './write-routes.js'

export const ROUTES = [writeRoute, notesRoute, factsRoute, historyRoute, eraseRoute, packRoute]
