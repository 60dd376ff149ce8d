import type { ModelMessage } from 'ai'
import type { ToolResult } from '../../agent/tools/agent.js'
import { FactweaveError } from '../../core/index.js'
import { fieldsOf, type Message, type Part, partsOf, resultsOf } from '../../prompt/index.js'
import { asJson } from './json.js'
import { fromModelMessage } from './messages.js'

export interface Step {
  readonly response: { readonly messages: readonly ModelMessage[] }
}

interface Keeper {
  append(message: Message): unknown
  report(error: unknown): void
}

/** Whether an append failed for what the message holds. */
export const isUnfit = (error: unknown): error is FactweaveError =>
  error instanceof FactweaveError && ['limit_exceeded', 'invalid_value'].includes(error.code)

export const unstoredText = ({ message }: Error): string =>
  `The call ran, but its result could not be stored. ${message}`

/** Appends what each step adds to the thread, once. */
export class Replies {
  /** Our own tools' results. They say which facts they repeat, so that erasure reaches them. */
  readonly results: ToolResult[] = []
  private readonly thread: Keeper
  private readonly steps = new WeakSet<Step>()
  private failure: { error: unknown } | undefined
  private previous = ''

  constructor(thread: Keeper) {
    this.thread = thread
  }

  /** The SDK ignores what `onStepFinish` throws. So a failure is reported, and thrown again before the next step. */
  append(step: Step, writer: string | undefined): void {
    if (this.failure) throw this.failure.error
    if (this.steps.has(step)) return
    this.steps.add(step)
    try {
      this.store(step, writer)
    } catch (error) {
      this.failure = { error }
      this.thread.report(error)
      throw error
    }
  }

  private store(step: Step, writer: string | undefined): void {
    // Version 6 lists the messages of all steps so far, so after an empty reply the last are the previous step's.
    const { messages } = step.response
    const last = messages.slice(Math.max(0, messages.map(({ role }) => role).lastIndexOf('assistant')))
    const own = last.map((message) => fromModelMessage(message, writer))
    // A step that did call a tool can equal the last too, if the model reuses its call ids.
    const { toolCalls } = fieldsOf(step)
    const text = JSON.stringify(asJson(last))
    if (!(Array.isArray(toolCalls) && toolCalls.length) && text === this.previous) return
    this.previous = text
    // The next step may use the same ids for other tools.
    const results = this.results.splice(0)
    const withAbout = (part: Part): Part => {
      if (part.type !== 'tool-result') return part
      const same = results.filter(({ id }) => id === part.id)
      const about = [...new Set(same.flatMap((result) => result.about ?? []))]
      return { ...same[0], ...(about.length > 0 && { about }), ...part }
    }
    for (const message of own) this.appendOrExcuse({ ...message, content: partsOf(message).map(withAbout) })
  }

  /** A call that was left with no result would stop the thread. */
  private appendOrExcuse(message: Message): void {
    try {
      this.thread.append(message)
    } catch (error) {
      const [result] = resultsOf(message)
      if (!result || !isUnfit(error)) throw error
      if (message.content.length > 1) {
        for (const part of partsOf(message)) this.appendOrExcuse({ ...message, content: [part] })
        return
      }
      this.thread.report(error)
      const content = [{ type: 'tool-result', id: result.id, output: unstoredText(error), isError: true } as const]
      this.thread.append({ role: 'tool', content })
    }
  }
}
