import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { SubscribeRequestSchema, UnsubscribeRequestSchema } from '@modelcontextprotocol/sdk/types.js'
import type { AnyMemory, Source, Unsubscribe } from '../../core/index.js'
import { withKeys } from '../host.js'
import { readGraph } from './graph.js'
import { graphKeys } from './graph-keys.js'
import { addGraphTools } from './graph-tools.js'
import { addRecallTools } from './recall-tools.js'
import { Toolbox } from './toolbox.js'

export interface McpOptions {
  /** The source of the model's writes. Default `inferred`. */
  source?: Source | undefined
  /** Awaited before each call, to take in what others have written. */
  refresh?: (() => Promise<unknown>) | undefined
}

const GRAPH_URI = 'memory://knowledge-graph'

/** An MCP server with the reference memory server's tools and resource. Connect it to any transport. */
export function createMcpServer(memory: AnyMemory, options: McpOptions = {}): McpServer {
  const { source = 'inferred', refresh = async () => {} } = options
  const server = new McpServer(
    { name: 'factweave', version: '1' },
    { capabilities: { resources: { subscribe: true } } },
  )
  const tools = new Toolbox(server, withKeys(memory, graphKeys, source), refresh)
  addGraphTools(tools)
  addRecallTools(tools)
  addGraphResource(server, tools)
  return server
}

function addGraphResource(server: McpServer, tools: Toolbox): void {
  const mimeType = 'application/json'
  const about = { title: 'Knowledge Graph', description: 'Every entity and relation', mimeType }
  server.registerResource('knowledge-graph', GRAPH_URI, about, async ({ href }) => ({
    contents: [{ uri: href, mimeType, text: JSON.stringify(readGraph(await tools.read()), null, 2) }],
  }))

  let stop: Unsubscribe | undefined
  const unsubscribe = () => {
    stop?.()
    stop = undefined
  }
  server.server.setRequestHandler(SubscribeRequestSchema, ({ params }) => {
    if (params.uri !== GRAPH_URI) return {}
    stop ??= tools.replica.subscribe(({ keys }) => {
      if (keys.some((key) => key.startsWith('graph.')))
        server.server.sendResourceUpdated({ uri: GRAPH_URI }).catch(unsubscribe)
    })
    return {}
  })
  server.server.setRequestHandler(UnsubscribeRequestSchema, ({ params }) => {
    if (params.uri === GRAPH_URI) unsubscribe()
    return {}
  })
  server.server.onclose = unsubscribe
}
