export { mountMemoryPanel, mountPromptPanel, type Panel, type PromptPanel } from './mount.js'
