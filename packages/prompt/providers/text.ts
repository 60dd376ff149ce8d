import { type Part, partText } from '../messages/message.js'
import { inertLines } from '../render/escape.js'
import { checkTurn, type Request } from '../repair/repair.js'
import { mention, wellFormed } from '../repair/text.js'
import { outputText } from './shared.js'

function textOfPart(part: Part): string | [] {
  if (part.type === 'thinking' || part.type === 'opaque') return []
  if (part.type === 'text' && part.memory) return part.text
  // Indented, so that nothing said can pass for the start of another message.
  return inertLines(
    part.type === 'attachment'
      ? mention(part)
      : part.type === 'tool-result'
        ? wellFormed(outputText(part))
        : partText(part),
  )
}

/** The turn as one string, for a completion model or a log. Add `assistant:` to cue a reply. */
export function toText(turn: Request): string {
  const { tools, system, messages } = checkTurn(turn)
  const listed = tools.map(({ name, description, inputSchema }) => JSON.stringify({ name, description, inputSchema }))
  return [
    ...(listed.length ? [`tools:\n${listed.join('\n')}`] : []),
    ...system.map(({ text }) => text),
    ...messages.map(({ role, content }) => [`${role}:`, ...content.flatMap(textOfPart)].join('\n')),
  ]
    .map((block) => `${block}\n\n`)
    .join('')
}
