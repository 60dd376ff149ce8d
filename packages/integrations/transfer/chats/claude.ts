// A conversation of a Claude export. Later exports name each message's parent. Earlier ones are a list, in no order.
import { quote } from '../../../core/index.js'
import { likenessOf } from '../plan.js'
import { type Chat, documentOf, type Entry, type Fields, fieldsOf, idOf, joinTexts, listOf, textOf } from './chat.js'
import type { Omissions } from './omissions.js'

const ROLES = new Map<unknown, 'user' | 'assistant'>([
  ['human', 'user'],
  ['user', 'user'],
  ['assistant', 'assistant'],
])

/** An artifact or a file that the assistant wrote, which the user saw as part of its reply. */
function artifactIn({ name, input }: Fields): string | undefined {
  const { title, id, path, content, new_str, file_text } = fieldsOf(input)
  const text = textOf(name === 'artifacts' ? (content ?? new_str) : name === 'create_file' ? file_text : undefined)
  return text && documentOf(title ?? path ?? id, text)
}

function wordsIn(block: Fields, omissions: Omissions): string | undefined {
  if (block.type === 'text' || block.type === 'voice_note') return textOf(block.text)
  return (block.type === 'tool_use' ? artifactIn(block) : undefined) ?? omissions.content(block.type)
}

function saidIn(message: Fields, omissions: Omissions): Entry['said'] {
  const role = ROLES.get(likenessOf(String(message.sender)))
  if (!role) return void omissions.add('message', `of the sender ${quote(String(message.sender))}`)
  const blocks = listOf(message.content).map(fieldsOf)
  const texts = blocks.map((block) => wordsIn(block, omissions))
  // Beside blocks, `text` repeats them, with the thinking and with a notice in the place of each tool.
  const isPlain = !blocks.some(({ type }) => type !== 'text') && !texts.some(Boolean)
  if (isPlain) texts.push(textOf(message.text) ?? textOf(message.content))
  const attached = listOf(message.attachments).map(fieldsOf)
  const read = attached.filter(({ extracted_content }) => textOf(extracted_content))
  for (const { file_name, extracted_content } of read) texts.push(documentOf(file_name, String(extracted_content)))
  const names = new Set(read.map(({ file_name }) => file_name))
  const listed = listOf(listOf(message.files).length ? message.files : message.files_v2).map(fieldsOf)
  const files = [...attached, ...listed].filter(({ file_name }) => !names.has(file_name))
  omissions.add('attachment', 'files that the export only names', files.length)
  const text = joinTexts(
    texts,
    files.map(({ file_name }) => textOf(file_name) ?? 'unnamed'),
  )
  return text === undefined ? undefined : { role, text }
}

/** By time. A question and its reply have the same one. */
function inOrder(entries: readonly Entry[]): Entry[] {
  const isDated = entries.every(({ saidAt }) => saidAt !== undefined)
  const sorted = isDated ? [...entries].sort((a, b) => Number(a.saidAt) - Number(b.saidAt)) : [...entries]
  const roleAt = (index: number) => sorted[index]?.said?.role
  for (let at = 0; isDated && at < sorted.length - 1; at++) {
    const [reply, question] = sorted.slice(at, at + 2) as [Entry, Entry]
    const isEarly = roleAt(at - 1) !== 'user' && roleAt(at) === 'assistant' && roleAt(at + 1) === 'user'
    if (isEarly && reply.saidAt === question.saidAt) [sorted[at], sorted[at + 1]] = [question, reply]
  }
  return sorted
}

export function readClaude(chat: Fields, omissions: Omissions): Chat {
  const entries = listOf(chat.chat_messages)
    .map(fieldsOf)
    .map((message, index) => ({
      id: idOf(message.uuid) ?? String(index),
      parent: idOf(message.parent_message_uuid),
      saidAt: omissions.time(message.created_at),
      said: saidIn(message, omissions),
    }))
  if (textOf(chat.summary)) omissions.content('summary')
  return {
    format: 'claude',
    id: idOf(chat.uuid) ?? idOf(chat.id),
    title: textOf(chat.name),
    startedAt: omissions.time(chat.created_at ?? chat.updated_at),
    archived: false,
    pinned: chat.is_starred === true,
    entries: inOrder(entries).map((entry, index, all) => ({ ...entry, parent: entry.parent ?? all[index - 1]?.id })),
    current: idOf(chat.current_leaf_message_uuid),
  }
}
