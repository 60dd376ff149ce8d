import type { Part, TurnMessage } from '../messages/message.js'
import { base64Of, checkTurn, inputObject, mention, nativeOf, type Request, userFirst, wellFormed } from './shared.js'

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

/** Newer models refuse a step whose first call has no signature. Google names this one for calls made elsewhere. */
const UNSIGNED = 'skip_thought_signature_validator'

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
      if (data) return { inlineData: { mimeType, data } }
      return /^(https?|gs):/.test(part.url) ? { fileData: { mimeType, fileUri: part.url } } : { text: mention(part) }
    }
    default:
      return nativeOf(part, 'gemini') ?? []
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
    const call = parts.find((part) => part.functionCall)
    if (call) call.thoughtSignature ??= UNSIGNED
    // A call must follow the user or a result. Joining it to the reply before would change what was already sent.
    if (call && contents[contents.length - 1]?.role !== 'user')
      contents.push({ role: 'user', parts: [{ text: '(Go on.)' }] })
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
