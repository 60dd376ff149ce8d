import { base64Of, mediaIn } from '../messages/media.js'
import type { Part, TurnMessage } from '../messages/message.js'
import { fieldsOf, nativeOf } from '../messages/native.js'
import { type Request, repair } from '../repair/repair.js'
import { GEMINI } from '../repair/targets.js'
import { mention } from '../repair/text.js'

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
function partOf(part: Part, names: Map<string, string>): GeminiPart | GeminiPart[] {
  const signed = 'signature' in part && part.signature ? { thoughtSignature: part.signature } : {}
  switch (part.type) {
    case 'text':
      return { text: part.text, ...signed }
    case 'thinking':
      return { text: part.text, thought: true, ...signed }
    case 'tool-call':
      names.set(part.id, part.name)
      return { functionCall: { id: part.id, name: part.name, args: fieldsOf(part.input) }, ...signed }
    case 'tool-result': {
      const media = mediaIn(part.output)
      const output = media?.map((one) => (one.type === 'text' ? one.text : mention(one))).join('\n') ?? part.output
      const response = { [part.isError ? 'error' : 'output']: output ?? null }
      const files = (media ?? []).flatMap((one) => partOf(one, names)).filter(({ text }) => text === undefined)
      return [{ functionResponse: { id: part.id, name: names.get(part.id) ?? '', response } }, ...files]
    }
    case 'attachment': {
      const data = base64Of(part)
      const mimeType = part.mediaType
      if (data) return { inlineData: { mimeType, data }, ...signed }
      return /^(https?|gs):/.test(part.url) ? { fileData: { mimeType, fileUri: part.url } } : { text: mention(part) }
    }
    default:
      return nativeOf(part, 'gemini') ?? []
  }
}

/** The arguments of `generateContent`. Add `model`. Gemini finds a repeated prefix by itself, so nothing is marked. */
export function toGemini(turn: Request): GeminiRequest {
  const { system, messages, tools } = repair(turn, GEMINI)
  const names = new Map<string, string>()
  const contents: GeminiRequest['contents'] = []
  let previous: TurnMessage | undefined
  for (const message of messages) {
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
      systemInstruction: { parts: system.map(({ text }) => ({ text })) },
      ...(tools.length > 0 && { tools: [{ functionDeclarations }] }),
    },
  }
}
