import type { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { z } from 'zod'
import { type Draft, fail, type Pin, quote, type Replica } from '../../core/index.js'
import { durable } from '../host.js'

interface Tool<Input extends z.ZodRawShape> {
  description: string
  effect: 'reads' | 'adds' | 'deletes'
  input: Input
  output: z.ZodRawShape
  /** `text` defaults to the data as JSON. */
  run(input: z.infer<z.ZodObject<Input>>): Promise<{ data: Record<string, unknown>; text?: string }>
}

/**
 * The SDK would label it as JSON Schema draft 7, which some clients refuse, as others do 2020-12. Ours mean the same
 * in both, so they name neither.
 */
const schemaOf = (shape: z.ZodRawShape) => z.object(shape).meta({ $schema: undefined })

/** Registers tools, and gives them their way to the memory. */
export class Toolbox {
  readonly replica: Replica
  private readonly server: McpServer
  private readonly refresh: () => Promise<unknown>

  constructor(server: McpServer, replica: Replica, refresh: () => Promise<unknown>) {
    this.server = server
    this.replica = replica
    this.refresh = refresh
  }

  add<Input extends z.ZodRawShape>(name: string, { description, effect, input, output, run }: Tool<Input>): void {
    const title = name.replaceAll('_', ' ').replace(/\b\w/g, (letter) => letter.toUpperCase())
    const annotations = {
      readOnlyHint: effect === 'reads',
      destructiveHint: effect === 'deletes',
      idempotentHint: effect !== 'adds',
      openWorldHint: false,
    }
    const [inputSchema, outputSchema] = [schemaOf(input), schemaOf(output)]
    this.server.registerTool(name, { title, description, annotations, inputSchema, outputSchema }, async (given) => {
      const { data, text = JSON.stringify(data, null, 2) } = await run(given as Parameters<typeof run>[0])
      return { content: [{ type: 'text', text }], structuredContent: data }
    })
  }

  async read(): Promise<Pin> {
    await this.refresh()
    return this.replica.pin()
  }

  /** The check and the write are one synchronous commit, so parallel calls cannot undo each other. */
  async write<Result>(write: (draft: Draft) => Result): Promise<Result> {
    await this.refresh()
    let result: Result | undefined
    const receipt = this.replica.commit((draft) => {
      result = write(draft)
    })
    await durable(receipt)
    if (receipt.outranked.length) {
      const keys = receipt.outranked.map(quote).join(', ')
      fail('refused', `A more trusted source set ${keys}, and that stands. Ask the user. Any other change was made.`)
    }
    return result as Result
  }
}
