// Puts the events of a stream together into the response that the provider would have given whole.

import { fail, isObject, parseJson } from '../../core/index.js'
import { type Fields, fieldsOf, listOf, textOr, without } from '../messages/native.js'

function eventsOf(given: readonly unknown[]): Fields[] {
  const events = listOf(given)
  const failed = events.find(({ type, error }) => error || type === 'error' || type === 'response.failed')
  if (!failed) return events
  const { message } = fieldsOf(failed.error ?? fieldsOf(failed.response).error ?? failed)
  return fail('invalid_argument', `The stream failed, so there is no reply to append: ${message}`)
}

const failEarly = (): never =>
  fail('invalid_argument', 'The stream ended before its response did. Pass all the events of one response.')

const append = (holder: Fields, name: string, text: unknown) => {
  holder[name] = (textOr(holder[name]) ?? '') + (textOr(text) ?? '')
}

export function joinAnthropic(given: readonly unknown[]): Fields {
  let message: Fields = {}
  const blocks = new Map<unknown, Fields>()
  const inputs = new Map<unknown, string>()
  for (const { type, index, ...event } of eventsOf(given)) {
    const [delta, block] = [fieldsOf(event.delta), blocks.get(index) ?? {}]
    // A proxy that retries starts the message again, under another id.
    if (type === 'message_start' && (!message.id || fieldsOf(event.message).id !== message.id)) {
      message = { ...fieldsOf(event.message) }
      for (const map of [blocks, inputs]) map.clear()
      for (const [at, first] of listOf(message.content).entries()) blocks.set(at, { ...first })
    } else if (type === 'content_block_start') blocks.set(index, { ...fieldsOf(event.content_block) })
    else if (type === 'message_delta') Object.assign(message, delta)
    else if (type !== 'content_block_delta') continue
    else if (delta.type === 'input_json_delta') inputs.set(index, (inputs.get(index) ?? '') + delta.partial_json)
    else if (delta.type === 'citations_delta') block.citations = [...listOf(block.citations), delta.citation]
    else for (const [name, text] of Object.entries(without(delta, 'type'))) if (text !== null) append(block, name, text)
  }
  if (!message.stop_reason) failEarly()
  const content = [...blocks].map(([index, block]) => {
    const json = inputs.get(index)
    return json ? { ...block, input: parseJson(json, json) } : block
  })
  return { ...message, content }
}

/** The fields of a chat delta that come in pieces. Any other is given whole, and perhaps again. */
const GROWING = /^(content|refusal|reasoning(_content|_text)?|arguments|input|text|thinking|summary|transcript)$/

/** Whether an item of a list in a chat delta goes on with one that has begun. */
function continues(item: Fields, known: Fields, isLast: boolean): boolean {
  if (item.id && known.id && item.id !== known.id) return false
  if (item.type && known.type && item.type !== known.type) return false
  if (item.index !== undefined) return item.index === known.index && !(item.data && known.data)
  return isLast && (item.type === 'text' || item.type === 'thinking' || (!!item.function && (!item.id || !!known.id)))
}

const asChunks = (value: unknown) =>
  typeof value === 'string' && value ? [{ type: 'text', text: value }] : listOf(value)

function addDelta(whole: Fields, delta: Fields): Fields {
  for (const [name, value] of Object.entries(delta)) {
    const known = whole[name]
    if (value === null || value === undefined || name === '__proto__') continue
    if (Array.isArray(value) && !value.every(isObject)) whole[name] = value
    else if (Array.isArray(value) || Array.isArray(known)) {
      const list = asChunks(known)
      for (const item of asChunks(value)) {
        const begun = list.filter((one, at) => continues(item, one, at === list.length - 1)).pop()
        if (begun) addDelta(begun, item)
        else list.push(addDelta({}, item))
      }
      whole[name] = list
    } else if (isObject(value)) whole[name] = addDelta(fieldsOf(known), value)
    else if (GROWING.test(name)) append(whole, name, value)
    else if (value !== '' || known === undefined) whole[name] = value
  }
  return whole
}

export function joinOpenAI(given: readonly unknown[]): Fields {
  const events = eventsOf(given)
  if (events.some(({ type }) => String(type).startsWith('response.'))) {
    const end =
      events.find(({ type }) => type === 'response.completed' || type === 'response.incomplete') ?? failEarly()
    // Some servers leave the items out of the last event.
    const done = events.flatMap(({ type, item }) => (type === 'response.output_item.done' ? [item] : []))
    const { output } = fieldsOf(end.response)
    return { output: listOf(output).length ? output : done }
  }
  const choices = events.flatMap((chunk) => listOf(chunk.choices)).filter(({ index }) => !index)
  if (!choices.some(({ finish_reason }) => finish_reason)) failEarly()
  return { choices: [{ message: choices.reduce((whole, { delta }) => addDelta(whole, fieldsOf(delta)), {}) }] }
}

/** Vertex streams a call's arguments as values at JSON paths, such as `$.items[0].name`. */
function addArgument(args: Fields, { jsonPath, stringValue, numberValue, boolValue }: Fields): void {
  const steps = [...String(jsonPath).matchAll(/\.([^.[]+)|\[(\d+)\]|\[(['"])(.*?)\3\]/g)]
  let holder = args
  for (const [at, [, plain, index, , quoted]] of steps.entries()) {
    const name = (plain ?? index ?? quoted) as string
    const known = Object.hasOwn(holder, name) ? holder[name] : undefined
    const next = steps[at + 1]
    const leaf = stringValue === undefined ? (numberValue ?? boolValue ?? null) : (textOr(known) ?? '') + stringValue
    const value = next ? (typeof known === 'object' && known) || (next[2] ? [] : {}) : leaf
    Object.defineProperty(holder, name, { value, enumerable: true, writable: true, configurable: true })
    holder = value as Fields
  }
}

export function joinGemini(given: readonly unknown[]): Fields {
  const chunks = eventsOf(given)
  const blocked = chunks.find(({ promptFeedback }) => fieldsOf(promptFeedback).blockReason)
  if (blocked) return blocked
  const candidates = chunks.flatMap((chunk) => listOf(chunk.candidates)).filter(({ index }) => !index)
  if (!candidates.some(({ finishReason }) => finishReason)) failEarly()
  const parts: Fields[] = []
  for (const part of candidates.flatMap(({ content }) => listOf(fieldsOf(content).parts))) {
    const last = parts[parts.length - 1] ?? {}
    if (part.functionCall) {
      const { partialArgs, willContinue: _, ...call } = fieldsOf(part.functionCall)
      if (call.name) parts.push({ ...part, functionCall: call })
      else if (part.thoughtSignature) last.thoughtSignature ??= part.thoughtSignature
      const open = fieldsOf(parts[parts.length - 1]?.functionCall)
      if (partialArgs) open.args = { ...fieldsOf(open.args) }
      for (const argument of listOf(partialArgs)) addArgument(fieldsOf(open.args), argument)
    } else if (typeof part.text !== 'string') parts.push(part)
    else if (typeof last.text === 'string' && !last.thought === !part.thought && !last.thoughtSignature)
      Object.assign(last, part, { text: last.text + part.text })
    else if (part.text || part.thoughtSignature) parts.push({ ...part })
  }
  return { candidates: [{ content: { parts } }] }
}
