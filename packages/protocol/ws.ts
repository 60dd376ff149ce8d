// Node's sockets. The build puts a private copy of `ws` here: see prebuild/node.mjs.
export { WebSocket, WebSocketServer } from 'ws'
