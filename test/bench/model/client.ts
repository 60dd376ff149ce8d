/** A chat model that you serve on this machine, with OpenAI's API. It exits if the address is of any other. */
export function modelAt(given = '') {
  const address = URL.canParse(given) ? new URL(given) : undefined
  if (!address || !['127.0.0.1', 'localhost', '[::1]'].includes(address.hostname)) {
    console.error('Give the loopback address of a llama.cpp server, such as http://127.0.0.1:8080.')
    process.exit(2)
  }
  return async (body) => {
    const response = await fetch(new URL('/v1/chat/completions', address), {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ temperature: 0, ...body }),
    })
    if (!response.ok) throw new Error(`The server answered ${response.status}: ${await response.text()}`)
    const { choices, usage, timings } = await response.json()
    return { text: choices[0].message.content, usage, timings }
  }
}
