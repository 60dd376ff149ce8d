// All of the server's factweave code.
import { anthropic } from '@ai-sdk/anthropic'
import { createAssistant } from 'factweave/ai-sdk'
import { createServer, loadSecret, signToken } from 'factweave/server'
import { data, modelName, syncPort } from './settings'

export const getSecret = () => loadSecret(data)

export async function startAssistant() {
  const server = await createServer({ data, auth: { secret: await getSecret() } })
  createAssistant({ model: anthropic(modelName), instructions: 'You are a helpful assistant.' }).serve(server)
  await server.listen({ port: syncPort })
}

/** Each user has one space. The prefix keeps a user from writing as the actor `assistant`. */
export const tokenFor = async (user: string) =>
  signToken({ actor: `user:${user}`, spaces: [user], erase: true }, { secret: await getSecret() })
