// Stems for the scripts in which the letters of a word say enough about its language.
import { stemmer as arabic } from '@orama/stemmers/arabic'
import { stemmer as hindi } from '@orama/stemmers/indian'
import { stemmer as russian } from '@orama/stemmers/russian'

/** Words that carry grammar in Russian, Ukrainian, Greek, Arabic, Hebrew and Hindi, without accents or hamza. */
export const SCRIPT_STOP_WORDS: ReadonlySet<string> = new Set(
  `а бы был была были было в вы где да для до его ее если же за и из или их к как какая какие какое какой какую когда кто ли
  меня мне мои мой моя мы на не но о об он она они от по почему с так то ты у уже что это я і з що як це де мій
  ο η το οι τα του τησ των τον την τη τουσ τισ και να θα με σε στο στη στην στον για απο που τι ποτε πωσ ειναι μου δεν ενα μια
  في من الى علي على عن مع ما ماذا متى اين كيف هل هو هي انا انت نحن هذا هذه ذلك التي الذي ان كان لا لم و او اي لي
  של את על עם אני אתה הוא היא זה זאת מה מי איפה מתי איך לא יש לי שלי גם כי אם
  का की के को में से पर ने है हैं था थी थे हूँ और यह वह मैं मेरा मेरी मेरे मुझे क्या कब कहाँ कौन कैसे नहीं एक भी`.split(/\s+/),
)

/** Snowball's rules leave "and" on before the article, and take the feminine before "my" or "her" for a verb's ending. */
const arabicNoun = (word: string) =>
  word.replace(/^[وف](?=ال...)/, '').replace(/^(.{3,})ت(?:ي|ك|ه|ها|نا|كم|هم)$/, '$1ة')

/** Endings of nouns and of the present tense. Snowball's rules for Greek are as large as those of three other languages. */
const GREEK_ENDING = /^(.{3,}?)(?:ουμε|ουν|ουσ|εισ|ετε|ει|οι|ου|ων|[αεηο]σ|[αεηιοω])$/

const STEMMERS: readonly (readonly [script: RegExp, stem: (word: string) => string])[] = [
  // The last step is for Ukrainian, whose other common endings are those of Russian.
  [/^[\u0400-\u04ff]+$/, (word) => russian(word).replace(/^(.{3,}?)(?:ів|[іє])$/, '$1')],
  [/^[\u0621-\u064a]+$/, (word) => arabic(arabicNoun(word))],
  [/^[\u0900-\u0963]+$/, hindi],
  [/^[α-ω]+$/, (word) => word.replace(GREEK_ENDING, '$1')],
]

/** Takes a folded word. One in any other script, or in several, stays whole. */
export function stemByScript(word: string): string {
  return STEMMERS.find(([script]) => script.test(word))?.[1](word) || word
}
