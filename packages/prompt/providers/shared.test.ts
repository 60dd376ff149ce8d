import { expect, test } from 'vitest'
import { checkAnthropic, checkChat, checkGemini, checkResponses } from '../../../test/prompt/provider-rules.js'
import { call, chat, device, extend, reply, result, user } from '../../../test/prompt/support.js'
import { openThread, toAnthropic, toGemini, toOpenAI, toOpenAIResponses } from '../public.js'

const long = 'ws_'.padEnd(90, '0')

test.for([
  ['long call ids', [reply([call(`${long}1`), call(`${long}2`)]), result(`${long}2`), result(`${long}1`)]],
  ['a made-up tool', [reply([{ ...call('c'), name: 'multi_tool_use.parallel' }]), result('c')]],
  ['a call that follows a reply', [reply('One moment'), reply([call('c')]), result('c')]],
  ['a file on the device', [user([{ type: 'attachment', url: 'blob:photo', mediaType: 'image/png' }])]],
])('every provider takes a thread with %s', async ([, messages]) => {
  const thread = openThread(device(), 'chat')
  const first = await chat(thread, 'Hi')
  thread.append(user('Go'))
  for (const message of messages) thread.append(message)
  const turn = await thread.prepare()
  checkAnthropic(toAnthropic(turn))
  checkChat(toOpenAI(turn))
  checkResponses(toOpenAIResponses(turn))
  checkGemini(toGemini(turn))
  expect(extend(turn, first) && extend(await chat(thread, 'More'), turn)).toBe(true)
})
