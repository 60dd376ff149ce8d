import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { outsideData } from '../support/outside-data.js'
import { OWN_REPLIES } from './replies.js'

/** Two lines of one recording lack their last brace. */
function eventIn(line) {
  try {
    return JSON.parse(line)
  } catch {
    return JSON.parse(`${line}}`)
  }
}

/** A file of events may hold several responses, each of which answers the one before. */
function responsesIn(file) {
  const content = readFileSync(file, 'utf8')
  if (file.endsWith('.json')) return [JSON.parse(content)]
  const streams = [[]]
  for (const event of content.split('\n').flatMap((line) => (line.trim() ? eventIn(line) : []))) {
    streams.at(-1).push(event)
    if (event.type === 'message_stop' || event.type === 'response.completed') streams.push([])
  }
  return streams.filter((events) => events.length)
}

const folder = outsideData('replies')
const recorded = (folder ? readdirSync(folder) : []).flatMap((api) =>
  readdirSync(join(folder, api))
    .map((name) => ({ api, name, replies: responsesIn(join(folder, api, name)) }))
    .filter(({ replies }) => !replies.flat().some((one) => one.error || one.type === 'error')),
)
const own = Object.entries(OWN_REPLIES).flatMap(([api, replies]) =>
  Object.entries(replies).map(([name, { raw, whole }]) => ({ api, name, replies: [raw], whole })),
)

/** Our own responses, and the successful ones of the public recordings where those are at hand. */
export const SAMPLES = [...own, ...recorded]
