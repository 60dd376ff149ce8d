// Sets of chats between a user and an assistant, each with questions and the messages that answer them.
import { readFileSync } from 'node:fs'
import { type Conversation, type Turn, words } from './locomo.js'

export interface ChatTurn extends Turn {
  thread: string
  role: 'user' | 'assistant'
}

export interface Chats extends Conversation {
  turns: ChatTurn[]
}

const read = (path: string) => JSON.parse(readFileSync(path, 'utf8'))
const START = Date.UTC(2023, 0, 1)

export function threadOf(thread: string, messages: { role: ChatTurn['role']; content: string }[]): ChatTurn[] {
  return messages.map(({ role, content }, at) => ({
    id: `${thread}/${at}`,
    thread,
    role,
    speaker: '',
    text: content,
    saidAt: START + at * 60_000,
  }))
}

/** Unlabelled conversations with long replies, from LongMemEval (Wu et al., 2025). */
export const readHaystacks = (path: string): ChatTurn[][] =>
  read(path).map(({ messages }, at) => threadOf(`hay${at}`, messages))

/** A third of the haystacks, which is about the length of one LongMemEval history. */
const hayFor = (haystacks: ChatTurn[][], user: number) => haystacks.filter((_, at) => at % 3 === user % 3).flat()

/**
 * Gives each user one PrefEval conversation of every topic, among long replies. The set does not say which message
 * holds the preference, so the evidence is the user's message that shares the most long words with it.
 */
export function hiddenPreferences(path: string, haystacks: ChatTurn[][], users: number[]): Chats[] {
  const topics = Object.entries(read(path))
  return users.map((user) => {
    const cases = topics.map(([topic, { inConversation }]) => {
      const { preference, question, conversation } = inConversation[user % inConversation.length]
      const messages = conversation.flatMap((pair) =>
        ['user', 'assistant'].map((role) => ({ role, content: pair[role] })),
      )
      const turns = threadOf(
        topic,
        messages.filter(({ content }) => content),
      )
      const wanted = new Set(words(preference).filter(({ length }) => length > 3))
      const shared = ({ text }: Turn) => new Set(words(text).filter((word) => wanted.has(word))).size
      const [said] = turns.filter(({ role }) => role === 'user').sort((a, b) => shared(b) - shared(a))
      return { turns, question: { text: question, evidence: [said.id] } }
    })
    const turns = [...hayFor(haystacks, user), ...cases.flatMap(({ turns }) => turns)]
    return { name: `user ${user}`, turns, questions: cases.map(({ question }) => question) }
  })
}

/** LoCoMo among long replies, with its first speaker as the user. Only the questions about what that one said are kept. */
export function hiddenTalk(conversations: Conversation[], haystacks: ChatTurn[][]): Chats[] {
  return conversations.map(({ name, turns, questions }, at) => {
    const user = turns[0].speaker
    const own = new Set(turns.filter(({ speaker }) => speaker === user).map(({ id }) => id))
    const talk = turns.map((turn) => ({
      ...turn,
      speaker: '',
      thread: name,
      role: own.has(turn.id) ? 'user' : 'assistant',
    }))
    return {
      name,
      turns: [...hayFor(haystacks, at), ...talk],
      questions: questions
        .filter(({ evidence }) => evidence.every((id) => own.has(id)))
        .map(({ text, evidence }) => ({ text: text.replaceAll(`${user}'s`, 'my').replaceAll(user, 'I'), evidence })),
    }
  })
}

/**
 * What favouring the user costs: the evidence is a long reply, asked for by four words from its middle and two from the
 * message before it.
 */
export function askedReplies(haystacks: ChatTurn[][], user: number): Chats[] {
  const turns = hayFor(haystacks, user)
  const pick = ({ text }: Turn, count: number) => {
    const long = words(text).filter(({ length }) => length > 4)
    return long.slice(long.length >> 1).slice(0, count)
  }
  const questions = turns.flatMap((turn, at) =>
    turn.role === 'assistant' && turn.text.length > 600 && at
      ? [{ text: [...pick(turns[at - 1], 2), ...pick(turn, 4)].join(' '), evidence: [turn.id] }]
      : [],
  )
  return [{ name: `user ${user}`, turns, questions }]
}

/** Short talk from Memora (Uddin et al., 2026). A key's name asks for the messages that set it. */
export function shortTalk(path: string): Chats {
  const { name, sessions } = read(path)
  const evidence = new Map<string, string[]>()
  const turns = sessions.flatMap(({ id: thread, messages }) =>
    messages.map(({ role, at, text, ops = [] }, place) => {
      const id = `${thread}/${place}`
      for (const { key } of ops) evidence.set(key, [...new Set([...(evidence.get(key) ?? []), id])])
      return { id, thread, role, speaker: '', text, saidAt: Date.parse(at) }
    }),
  )
  const questions = [...evidence]
    .filter(([key]) => key.includes('.'))
    .map(([key, ids]) => ({
      text: `What did I say about ${key.replace(/^\w+\./, '').replace(/[._]/g, ' ')}?`,
      evidence: ids,
    }))
  return { name, turns, questions }
}
