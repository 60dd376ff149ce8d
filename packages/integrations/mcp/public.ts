export { graphKeys } from './graph-keys.js'
export { createMcpServer, type McpOptions } from './server.js'
