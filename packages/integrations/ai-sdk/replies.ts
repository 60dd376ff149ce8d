import type { ModelMessage } from 'ai'
import type { ToolResult } from '../../agent/tools/agent.js'
import { type Message, partsOf } from '../../prompt/index.js'
import { fromModelMessage } from './messages.js'

export interface Step {
  readonly response: { readonly messages: readonly ModelMessage[] }
}

type Appender = { append(message: Message): unknown }

/** Appends what each step adds to the thread, once. */
export class Replies {
  /** Our own tools' results by call id. They say which facts they repeat, so that erasure reaches them. */
  readonly results = new Map<string, ToolResult>()
  private readonly thread: Appender
  private readonly steps = new WeakSet<Step>()
  private previous = ''

  constructor(thread: Appender) {
    this.thread = thread
  }

  append(step: Step): void {
    if (this.steps.has(step)) return
    this.steps.add(step)
    // Version 6 lists the messages of all steps so far, so after an empty reply the last are the previous step's.
    const { messages } = step.response
    const own = messages.slice(Math.max(0, messages.map(({ role }) => role).lastIndexOf('assistant')))
    // A step that did call a tool can equal the last too, if the model reuses its call ids.
    const hasCalled = 'toolCalls' in step && Array.isArray(step.toolCalls) && step.toolCalls.length > 0
    if (!hasCalled && JSON.stringify(own) === this.previous) return
    this.previous = JSON.stringify(own)
    for (const message of own.map(fromModelMessage)) {
      const content = partsOf(message).map((part) =>
        part.type === 'tool-result' ? { ...this.results.get(part.id), ...part } : part,
      )
      this.thread.append({ ...message, content })
    }
    // The next step may use the same ids for other tools.
    this.results.clear()
  }
}
