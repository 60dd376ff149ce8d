import { once } from 'node:events'
import { request } from 'node:http'
import { text } from 'node:stream/consumers'

/** A chat model that you serve on this machine, with OpenAI's API. It exits if the address is of any other. */
export function modelAt(given = '') {
  const address = URL.canParse(given) ? new URL(given) : undefined
  if (!address || !['127.0.0.1', 'localhost', '[::1]'].includes(address.hostname)) {
    console.error('Give the loopback address of a llama.cpp server, such as http://127.0.0.1:8080.')
    process.exit(2)
  }
  return async (body) => {
    // `fetch` gives up after five minutes, which a model on a CPU can take.
    const sent = request(new URL('/v1/chat/completions', address), {
      method: 'POST',
      agent: false,
      headers: { 'content-type': 'application/json' },
    })
    const [response] = await once(sent.end(JSON.stringify({ temperature: 0, ...body })), 'response')
    const answer = await text(response)
    if (response.statusCode !== 200) throw new Error(`The server answered ${response.statusCode}: ${answer}`)
    const { choices, usage, timings } = JSON.parse(answer)
    return { text: choices[0].message.content, usage, timings }
  }
}
