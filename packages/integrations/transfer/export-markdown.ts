import { compareSaid, type Json, type Pin, pendingNotes, type StoredRecord } from '../../core/index.js'
import { detailsOf, MESSAGE, messageOf, textOf } from '../../prompt/index.js'

/** Stored text stays text: it cannot start a heading, a link or a tag. */
const inline = (text: string) =>
  text
    .replace(/[\\`*[\]<>|~&]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|^[#+-]/gu, '\\$&')
    .replace(/\r?\n/g, '<br>')
    .replace(/\p{Cc}/gu, ' ')

function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2)
  const fence = '`'.repeat(longest + 1)
  return `${fence}\n${text.replace(/\n$/, '').replace(/[^\P{Cc}\n\t]/gu, '')}\n${fence}`
}

const show = (value: Json | undefined) => inline(typeof value === 'string' ? value : JSON.stringify(value))
const dayOf = (time: number) => new Date(time).toISOString().split('T')[0]
const origin = (record: Pick<StoredRecord, 'source' | 'saidAt'> & { actor?: string | undefined }) =>
  `_(${[record.source, record.actor && inline(record.actor), dayOf(record.saidAt)].filter(Boolean).join(', ')})_`

const section = (title: string, parts: readonly string[], gap: string) =>
  parts.length ? [`## ${title}`, parts.join(gap)] : []

/** The present values, for a person to read. History is left out. */
export function exportMarkdown(space: string, view: Pin): string {
  const facts: string[] = []
  const documents: string[] = []
  for (const [key, value] of view.entries()) {
    const kind = view.schema.declarationOf(key)?.kind
    const standing = view.state(key)?.standing ?? []
    const label = `- **${inline(key)}**:`
    if (kind === 'text') documents.push(`### ${inline(key)}\n\n${fenced(String(value))}`)
    else if (kind === 'set' || kind === 'list')
      facts.push([label, ...standing.map((claim) => `  - ${show(claim.value)} ${origin(claim)}`)].join('\n'))
    else facts.push(`${label} ${show(value)} ${origin(standing.at(-1) as StoredRecord)}`)
  }
  const notes = pendingNotes(view).map((note) => `- ${inline(note.text)} ${origin(note)}`)
  const threads = [...view.replica.ledger.topics(MESSAGE).keys()].sort().map((id) => {
    const messages = [...view.records(MESSAGE, id)].sort(compareSaid).flatMap((record) => messageOf(record) ?? [])
    const lines = messages
      .filter(textOf)
      .map((message) => `- **${message.role}** (${dayOf(message.saidAt)}): ${inline(textOf(message))}`)
    const { title } = detailsOf(view.replica.ledger, id)
    return `### ${inline(title ? `${title} (${id})` : id)}\n\n${lines.join('\n')}`
  })
  const sections = [
    section('Facts', facts, '\n'),
    section('Notes', notes, '\n'),
    section('Documents', documents, '\n\n'),
    section('Conversations', threads, '\n\n'),
  ]
  return `${[`# Memory of ${inline(space)}`, ...sections.flat()].join('\n\n')}\n`
}
