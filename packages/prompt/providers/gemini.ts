import type { Part, TurnMessage } from '../message.js'
import { base64Of, checkTurn, inputObject, type Request, userFirst, wellFormed } from './shared.js'

interface GeminiPart {
  text?: string
  thought?: boolean
  thoughtSignature?: string
  inlineData?: { mimeType: string; data: string }
  fileData?: { mimeType: string; fileUri: string }
  functionCall?: { id: string; name: string; args: Record<string, unknown> }
  functionResponse?: { id: string; name: string; response: Record<string, unknown> }
}

export interface GeminiRequest {
  contents: { role: 'user' | 'model'; parts: GeminiPart[] }[]
  config: {
    systemInstruction: { parts: { text: string }[] }
    tools?: { functionDeclarations: { name: string; description: string; parametersJsonSchema: unknown }[] }[]
  }
}

/** `names` remembers the calls so far, as a response repeats its function's name. */
function partOf(part: Part, names: Map<string, string>): GeminiPart | [] {
  const signed = 'signature' in part && part.signature ? { thoughtSignature: part.signature } : {}
  switch (part.type) {
    case 'text':
      return { text: wellFormed(part.text), ...signed }
    case 'thinking':
      return part.provider === 'gemini' ? { text: part.text, thought: true, ...signed } : []
    case 'tool-call':
      names.set(part.id, part.name)
      return { functionCall: { id: part.id, name: part.name, args: inputObject(part) }, ...signed }
    case 'tool-result': {
      const response = { [part.isError ? 'error' : 'output']: part.output ?? null }
      return { functionResponse: { id: part.id, name: names.get(part.id) ?? '', response } }
    }
    case 'attachment': {
      const data = base64Of(part)
      const mimeType = part.mediaType
      return data ? { inlineData: { mimeType, data } } : { fileData: { mimeType, fileUri: part.url } }
    }
    default:
      return []
  }
}

/** The arguments of `generateContent`. Add `model`. Gemini finds a repeated prefix by itself, so nothing is marked. */
export function toGemini(turn: Request): GeminiRequest {
  const { system, messages, tools } = checkTurn(turn)
  const names = new Map<string, string>()
  const contents: GeminiRequest['contents'] = []
  let previous: TurnMessage | undefined
  for (const message of userFirst(messages)) {
    const parts = message.content.flatMap((part) => partOf(part, names))
    if (!parts.length) continue
    if (message.role === 'tool' && previous?.role === 'tool') contents[contents.length - 1]?.parts.push(...parts)
    else contents.push({ role: message.role === 'assistant' ? 'model' : 'user', parts })
    previous = message
  }
  const functionDeclarations = tools.map(({ name, description, inputSchema }) => ({
    name,
    description,
    parametersJsonSchema: inputSchema,
  }))
  return {
    contents,
    config: {
      systemInstruction: { parts: system.map(({ text }) => ({ text: wellFormed(text) })) },
      ...(tools.length > 0 && { tools: [{ functionDeclarations }] }),
    },
  }
}
