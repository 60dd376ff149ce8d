import type { ServerResponse } from 'node:http'
import { z } from 'zod'
import type { Embed } from '../../agent/search/index.js'
import { fail, quote } from '../../core/index.js'
import type { Grant } from '../auth/grant.js'
import type { Hub } from '../hub.js'

/** An authorized request for one space. */
export interface Call {
  readonly hub: Hub
  readonly space: string
  /** Undefined with auth off. */
  readonly grant: Grant | undefined
  /** Set on a retry that says how long ago its first try was. */
  readonly firstTriedAt: number | undefined
  /** Aborts when the caller leaves. */
  readonly signal: AbortSignal
  /** Aborts when the server begins to stop, and waits for the requests in flight. */
  readonly stopping: AbortSignal | undefined
  /** As in `HttpOptions`. */
  readonly embed: Embed | undefined
  /** Checks the caller's credentials again. */
  authorize(): Promise<unknown>
  /** Begins an answer of server-sent events, which the route then ends itself. */
  openStream(): { response: ServerResponse; send(event: string, data: unknown): void }
}

/** One definition gives the validation, the handler's types and the OpenAPI operation. */
export interface Route<Input extends z.ZodObject = z.ZodObject, Output extends z.ZodType = z.ZodType> {
  readonly name: string
  readonly method: 'GET' | 'POST'
  readonly summary: string
  /** The query of a GET, or the body of a POST. */
  readonly input: Input
  readonly output: Output
  readonly isStream?: true
  /** It also serves a space that was deleted, and an app of any version. */
  readonly isAdmin?: true
  run(input: unknown, call: Call): Promise<unknown>
}

type Frozen<T> = T extends object ? { readonly [Name in keyof T]: Frozen<T[Name]> } : T

export function defineRoute<Input extends z.ZodObject, Output extends z.ZodType>(
  route: Omit<Route<Input, Output>, 'run'>,
  run: (input: z.output<Input>, call: Call) => Promise<Frozen<z.output<Output>>>,
): Route {
  return {
    ...route,
    run(input, call) {
      const { data, error } = route.input.safeParse(input)
      if (!error) return run(data, call)
      const issues = error.issues.slice(0, 3).map(({ path, message }) => `${path.join('.') || 'request'}: ${message}`)
      return fail('invalid_argument', `The request does not fit ${route.name}. ${issues.join('; ').slice(0, 1000)}`)
    },
  }
}

/** Gives each parameter the type that the route declares, where its text allows. */
export function fromQuery({ input }: Route, query: string): unknown {
  const parameters = new URLSearchParams(query)
  const fields = [...new Set(parameters.keys())].map((name) => {
    const texts = parameters.getAll(name)
    const declared = Object.hasOwn(input.shape, name) ? input.shape[name] : undefined
    const type = declared instanceof z.ZodOptional || declared instanceof z.ZodDefault ? declared.unwrap() : declared
    if (type instanceof z.ZodArray) return [name, texts]
    const [text = '', repeat] = texts
    if (repeat !== undefined) fail('invalid_argument', `Give the parameter ${quote(name)} once.`)
    if (type instanceof z.ZodString) return [name, text]
    return [name, /^(true|false|0|-?[1-9]\d*)$/.test(text) ? JSON.parse(text) : text]
  })
  return Object.fromEntries(fields)
}
