import { createAgent } from 'factweave/agent'
import { mountPromptPanel } from 'factweave/inspector'
import { type Part, toAnthropic, toOpenAI } from 'factweave/prompt'
import { extract, write } from '../shared/extract.js'
import { reply } from '../shared/reply.js'
import { post } from './api.js'
import type { Device } from './device.js'

/** Set when the page is bundled. The key stays on the server. */
declare const MODEL: { name: string; format: 'openai' | 'anthropic' } | null

export const model = MODEL

const MOST_STEPS = 6
const INSTRUCTIONS =
  'You are a warm, brief companion. The user talks to you from a phone and a browser. Use what you remember about ' +
  'them, never suggest food that they are allergic to, and ask before you rely on a guess.'

/** It is made here, and not by a component, as it must hear of every turn, shown or not. */
export const promptElement = document.createElement('div')
const promptPanel = mountPromptPanel(promptElement)

/** A message's id starts with who wrote it: a device, `rules` or `model`. */
const idBy = (author: string) => `${author}:${crypto.randomUUID()}`
export const authorOf = (id: string): string => id.split(':')[0] as string

const agentOf = ({ memory }: Device) => createAgent(memory, { tools: ['remember', 'forget'] })

/** With a model the tools are in every request, whoever answers it, as a change of tools would miss the cache. */
async function prepare(device: Device) {
  const turn = await device.thread.prepare({ instructions: INSTRUCTIONS, ...(model && agentOf(device).context) })
  promptPanel.show(turn)
  return turn
}

/** One turn with the rule-based assistant. The message and the facts in it are one commit. */
export async function sayToRules(device: Device, text: string) {
  const { thread, name } = device
  const edits = extract(text)
  thread.append({ role: 'user', content: text, id: idBy(name) }, { facts: (tx) => write(tx, edits) })
  const turn = await prepare(device)
  thread.append({ role: 'assistant', content: reply(text, edits, turn.view), id: idBy('rules') })
  return turn
}

/** One turn with the model, which saves facts through the memory tools. They run here, on this device's replica. */
async function sayToModel(device: Device, text: string): Promise<void> {
  const { thread, name } = device
  thread.append({ role: 'user', content: text, id: idBy(name) })
  for (let step = 0; step < MOST_STEPS; step++) {
    const turn = await prepare(device)
    const request = model?.format === 'anthropic' ? toAnthropic(turn) : toOpenAI(turn)
    const { content } = await post<{ content: Part[] }>('model', request)
    if (!content.length) throw new Error('The model sent an empty reply.')
    thread.append({ role: 'assistant', content, id: idBy('model') })
    const calls = content.filter((part) => part.type === 'tool-call')
    if (!calls.length) return
    thread.append({ role: 'tool', content: await Promise.all(calls.map((call) => agentOf(device).run(call, turn))) })
  }
  throw new Error(`The model was still calling tools after ${MOST_STEPS} steps.`)
}

/** A device that is offline cannot reach a model, so the rules answer. */
export function say(device: Device, text: string): Promise<unknown> {
  const isOnline = device.memory.status.connection === 'connected'
  return (model && isOnline ? sayToModel : sayToRules)(device, text)
}
