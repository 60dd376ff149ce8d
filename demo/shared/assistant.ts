import type { AssistantOptions } from 'factweave/ai-sdk'
import type { Turn } from 'factweave/prompt'
import { StandInFailure, standIn } from './stand-in/model.js'

const INSTRUCTIONS =
  'You are a warm, brief companion. The user talks to you from a phone and a browser. Use what you remember about ' +
  'them, never suggest food that they are allergic to, and ask before you rely on a guess.'

/** For the server and for a device that is offline. With the same options, each extends the other's requests. */
export function assistantOptions(onRequest: (turn: Turn) => void): AssistantOptions {
  return {
    model: standIn(),
    instructions: INSTRUCTIONS,
    memoryTools: { tools: ['remember', 'forget'] },
    // The stand-in saves all that it understands at once.
    learning: false,
    onUsage: (_usage, { turn }) => turn && onRequest(turn),
    describeError: (error) => (error instanceof StandInFailure ? error.message : 'The reply failed.'),
  }
}
