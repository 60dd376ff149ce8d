// A node that answers, in a process of its own. It tells its parent of each tool that it starts, and `ship` never ends.
import { createServer, postgresStore } from 'factweave/server'
import { shopAssistant } from './shop.js'

const [databaseUrl, baseURL] = process.argv.slice(2)
const server = await createServer({ auth: false, store: postgresStore(databaseUrl) })
const run = (name) => process.send(name) && (name === 'ship' ? new Promise(() => {}) : 'charged')
shopAssistant(baseURL, run).serve(server)
process.on('disconnect', () => process.exit())
