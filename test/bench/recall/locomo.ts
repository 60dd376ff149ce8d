import { readFileSync } from 'node:fs'

export interface Turn {
  id: string
  speaker: string
  text: string
  saidAt: number
}

export interface Conversation {
  name: string
  turns: Turn[]
  questions: { text: string; evidence: string[] }[]
}

/** From "1:56 pm on 8 May, 2023". */
function timeOf(written: string): number {
  const [time, date] = written.split(' on ')
  return Date.parse(`${date} ${time} UTC`)
}

/** Reads LoCoMo (Maharana et al., 2024), less its unanswerable questions and those with no valid evidence. */
export function readLocomo(path: string): Conversation[] {
  return JSON.parse(readFileSync(path, 'utf8')).map(({ sample_id, conversation, qa }) => {
    const turns: Turn[] = []
    for (let session = 1; conversation[`session_${session}`]; session++) {
      const saidAt = timeOf(conversation[`session_${session}_date_time`])
      for (const { dia_id, speaker, text } of conversation[`session_${session}`])
        turns.push({ id: dia_id, speaker, text, saidAt })
    }
    const ids = new Set(turns.map(({ id }) => id))
    const questions = qa
      .filter(({ category }) => category !== 5)
      .map(({ question, evidence }) => ({ text: question, evidence: evidence.filter((id) => ids.has(id)) }))
      .filter(({ evidence }) => evidence.length)
    return { name: sample_id, turns, questions }
  })
}

export const words = (text: string) => text.toLowerCase().match(/[\p{L}\p{N}\p{M}]+/gu) ?? []

/** The baseline: Okapi BM25 (k1 1.2, b 0.75) over "speaker text", with no stemming or stop words. */
export function plainBm25(turns: Turn[]): (query: string) => string[] {
  const documents = turns.map(({ id, speaker, text }) => {
    const all = words(`${speaker} ${text}`)
    const counts = new Map<string, number>()
    for (const word of all) counts.set(word, (counts.get(word) ?? 0) + 1)
    return { id, counts, length: all.length }
  })
  const average = documents.reduce((sum, { length }) => sum + length, 0) / documents.length
  return (query) => {
    const scores = new Map<string, number>()
    for (const word of words(query)) {
      const having = documents.filter(({ counts }) => counts.has(word))
      const rarity = Math.log(1 + (documents.length - having.length + 0.5) / (having.length + 0.5))
      for (const { id, counts, length } of having) {
        const times = counts.get(word)
        const share = (rarity * times * 2.2) / (times + 1.2 * (0.25 + (0.75 * length) / average))
        scores.set(id, (scores.get(id) ?? 0) + share)
      }
    }
    return [...scores]
      .sort((a, b) => b[1] - a[1])
      .slice(0, 10)
      .map(([id]) => id)
  }
}

export const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length

/** The share of each question's evidence that is found, averaged over all the questions. */
export function evidenceRecall(conversations: Conversation[], finders: ((query: string) => string[])[]): number {
  return mean(
    conversations.flatMap(({ questions }, index) =>
      questions.map(({ text, evidence }) => {
        const found = finders[index](text)
        return evidence.filter((id) => found.includes(id)).length / evidence.length
      }),
    ),
  )
}
