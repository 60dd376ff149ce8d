import { cosine, type Embed, embedTexts } from './embed.js'

/** No two of these are about the same thing. */
const UNRELATED = [
  'The train to the coast leaves at seven.',
  'I finally fixed the leaking tap in the kitchen.',
  'My sister is getting married in June.',
  'Our quarterly report is due on Friday.',
  'I prefer tea to coffee in the morning.',
  'The function returns null when the list is empty.',
  'I have had a headache since yesterday.',
  'We watched the match at a friend’s place.',
  'I would rather not borrow money from the bank.',
  'It rained all week, and the river is high.',
  'She is learning to play the cello.',
  'The election was closer than anyone expected.',
  'I do not like phone calls late at night.',
  'Thanks, that sounds great to me!',
  'The tomatoes in the garden are almost ripe.',
  'He moved to another city for a new job.',
  'I always keep my passwords on paper.',
  'The telescope found water on a distant planet.',
  'My landlord wants to raise the rent.',
  'I am reading a novel about a lighthouse keeper.',
  'The children start school again next week.',
  'I avoid crowded places when I can.',
  'The printer is out of ink again.',
  'Rome was a republic before it was an empire.',
]

const baselines = new WeakMap<Embed, number>()

/** The cosine that a model gives to unrelated texts. It is near 0 for some models, and above 0.7 for others. */
export async function baselineOf(embed: Embed, signal: AbortSignal): Promise<number> {
  const known = baselines.get(embed)
  if (known !== undefined) return known
  const vectors = await embedTexts(embed, UNRELATED, signal)
  const cosines = vectors.flatMap((one, index) => vectors.slice(0, index).map((other) => cosine(one, other)))
  const baseline = cosines.reduce((sum, value) => sum + value, 0) / cosines.length
  baselines.set(embed, baseline)
  return baseline
}
