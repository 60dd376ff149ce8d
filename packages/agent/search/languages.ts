// The languages other than English that share the Latin script, and how to tell which of them a text is in.
import { stemmer as dutch } from '@orama/stemmers/dutch'
import { stemmer as finnish } from '@orama/stemmers/finnish'
import { stemmer as french } from '@orama/stemmers/french'
import { stemmer as german } from '@orama/stemmers/german'
import { stemmer as indonesian } from '@orama/stemmers/indonesian'
import { stemmer as italian } from '@orama/stemmers/italian'
import { stemmer as portuguese } from '@orama/stemmers/portuguese'
import { stemmer as spanish } from '@orama/stemmers/spanish'
import { stemmer as swedish } from '@orama/stemmers/swedish'
import { stemmer as turkish } from '@orama/stemmers/turkish'
import { STOP_WORDS } from './english.js'

export interface Language {
  readonly stem: (word: string) => string
  /** Folded, as the words of a text are. */
  readonly stopWords: ReadonlySet<string>
  /** Letters that suggest it. */
  readonly letters: RegExp | undefined
}

const language = (stem: Language['stem'], stopWords: string, letters?: RegExp): Language => ({
  stem,
  stopWords: new Set(stopWords.split(/\s+/)),
  letters,
})

/** For languages that inflect at the end and have no stemmer here. */
const firstLetters = (word: string) => word.slice(0, 5).replace(/^(.{3,}?)[aeiouy]+$/, '$1')

export const LANGUAGES: readonly Language[] = [
  language(
    spanish,
    `a al como con cual cuales cuando cuantos de del donde dos el ella en es esta estoy fue ha hay he la las le lo los mas me
    mi mis muy no para pero por porque que quien se sin son soy su sus te tengo tiene tu un una y ya yo`,
    /[ñ¿¡áíóú]/,
  ),
  language(
    portuguese,
    `a ao as com como da das de do dos e ela ele em esta estou eu foi mais mas me meu meus minha minhas muito na nao nas no
    nos o onde os para por qual quando que quem se sou sua tem tenho um uma voce`,
    /[ãõçáíóúê]/,
  ),
  language(
    french,
    `a ai au aux avec c ce cette comment d dans de des deux du elle en est et il j je l la le les m ma me mes mon n ne nous on
    ou par pas pour qu quand que quel quelle quelles quels qui sa se ses son sont suis sur tres tu un une vous`,
    /[àâçèéêîôùûœ]/,
  ),
  language(
    italian,
    `a al alla che chi ci come con cosa da dei del della di dove e gli ha ho i il in l la le lo ma mi mia mie miei mio molto
    nel nella non per quale quali quando si sono su un una uno`,
    /[àèìòù]/,
  ),
  language(
    german,
    `am an auch auf aus bei bin das dass dem den der des die du ein eine einem einen einer er es fur habe haben hat ich im in
    ist kein keine mag mein meine meinem meinen meiner mich mir mit nach nicht sehr sich sie sind und von wann war was welche
    welchen welcher welches wer wie wir wo zu zum zur zwei`,
    /[äöüß]/,
  ),
  language(
    dutch,
    `aan ben bij dat de die een en geen heb heeft het hij hoe ik in is je maar met mijn naar niet om ook op te van voor waar
    wanneer wat we welke wie ze zijn`,
  ),
  // Danish and Norwegian have much the same endings.
  language(
    swedish,
    `af ar att av de den det du en er et ett for fra fran han har hon hun hur hva hvad hvor i ikke inte jag jeg med mig min
    mina mine mitt nar och og om pa som til till vad var vi vilken`,
    /[åäöæø]/,
  ),
  language(
    finnish,
    'ei etta han ja kanssa kuka me mika milloin minulla minun mina missa mita mutta olen oli on ovat se',
    /[äö]/,
  ),
  language(
    turkish,
    'ama ben benim bir bu cok da de degil gibi hangi icin ile kim mi mu nasil ne nerede var ve yok',
    /[çğıöşü]/,
  ),
  language(indonesian, 'ada adalah aku apa dan dari dengan di ini itu kapan ke mana saya siapa sudah tidak untuk yang'),
  // Polish, Czech, Slovak, Croatian, Romanian and Hungarian.
  language(
    firstLetters,
    `a ale az co cu czy do egy es este gdzie hogy i jak jaka jaki je jest jestem jsem kde kdy kiedy mam mea meu moj moja moje
    muj na nem nie nu od pe po sam se si sie sunt to u unde v w z za ze`,
    /[ąćčďęěłńňřśšťůźżžășțőű]/,
  ),
]

const ANY_STOP_WORD = new Set(LANGUAGES.flatMap(({ stopWords }) => [...stopWords]))
const PLAIN_TEXT = /^[\t-~]*$/

/**
 * The languages with the most signs in a text, if that is more than English has. A sign is one of a language's stop
 * words, or any use of its letters. `words` are those of the text, folded.
 */
export function languagesOf(text: string, words: readonly string[]): { languages: Language[]; signs: number } {
  const spelled = PLAIN_TEXT.test(text) ? '' : text.normalize('NFC').toLowerCase()
  if (!spelled && words.every((word) => !ANY_STOP_WORD.has(word) || STOP_WORDS.has(word)))
    return { languages: [], signs: 0 }
  const distinct = [...new Set(words)]
  const countIn = (stopWords: ReadonlySet<string>) => distinct.filter((word) => stopWords.has(word)).length
  const counts = LANGUAGES.map(({ stopWords, letters }) => countIn(stopWords) + Number(!!letters?.test(spelled)))
  const signs = Math.max(...counts)
  return { languages: signs > countIn(STOP_WORDS) ? LANGUAGES.filter((_, at) => counts[at] === signs) : [], signs }
}
