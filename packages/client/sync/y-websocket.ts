// All that the client takes from y-websocket. The build puts a private copy behind this module: see prebuild/node.mjs.
export { WebsocketProvider } from 'y-websocket'
