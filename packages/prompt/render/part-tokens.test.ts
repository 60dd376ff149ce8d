import { expect, test } from 'vitest'
import { call, device, reply, result, user } from '../../../test/prompt/support.js'
import { openThread } from '../public.js'

const data = `iVBORw0KGgo${'Qx7k'.repeat(50_000)}A`
const file = (mediaType, bytes) => [
  user([
    {
      type: 'attachment',
      mediaType,
      url: `data:${mediaType};base64,${Buffer.alloc(bytes, 'The tide is high. ').toString('base64')}`,
    },
  ]),
]
const answered = (output) => [user('Look'), reply([call('c')]), result('c', output)]

test.for([
  [
    "Anthropic's image",
    answered([{ type: 'image', source: { type: 'base64', media_type: 'image/png', data } }]),
    1600,
    2500,
  ],
  ["an MCP server's image", answered({ content: [{ type: 'image', mimeType: 'image/png', data }] }), 1600, 2500],
  ["OpenAI's image", answered([{ type: 'input_image', image_url: `data:image/png;base64,${data}` }]), 1600, 2500],
  ['data that only looks like one', answered([{ type: 'image', url: 'https://example.com/a.png' }]), 50, 900],
  ['a text file in its message', file('text/plain', 600_000), 140_000, 250_000],
  ['a text file beside its message', file('text/plain', 950_000), 220_000, 400_000],
  ['a short text file', file('application/json', 90), 30, 900],
  ['a photo', file('image/jpeg', 950_000), 1600, 2500],
  ['a PDF', file('application/pdf', 950_000), 10_000, 50_000],
])('%s has a sensible count of tokens', async ([, messages, least, most]) => {
  const thread = openThread(device(), 'chat')
  for (const message of messages) thread.append(message)
  const { total } = (await thread.prepare()).tokens
  expect(total).toBeGreaterThan(least)
  expect(total).toBeLessThan(most)
})
