'use client'

export type { ChatMessage, ChatMetadata } from './ui-messages.js'
export { type Chat, type ChatInput, useChat } from './use-chat.js'
