import { seeded } from '../support/random.js'

const TOPICS = [/puppy|pet\b/, /lisbon|town/, /shellfish|dinner/]

/** A topic, over noise that tells texts apart. `shared` gives all texts a likeness, as some models do. */
export function vectorFor(text: string, shared = 0): number[] {
  const random = seeded([...text].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 2 ** 31, 7))
  const noise = Array.from({ length: 380 }, () => (random() - 0.5) / 5.6)
  return [...TOPICS.map((topic) => 2 * Number(topic.test(text.toLowerCase()))), shared, ...noise]
}

/** `texts` has all that it was given, but for the query "pet". */
export function model(name: string | undefined = 'toy', shared = 0) {
  const texts: string[] = []
  const embed = (given: string[]) => {
    texts.push(...given.filter((text) => text !== 'pet'))
    return given.map((text) => vectorFor(text, shared))
  }
  return Object.assign(embed, { model: name || undefined, texts })
}
