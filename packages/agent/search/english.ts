import { stemmer } from 'stemmer'

/** Words that carry grammar rather than a subject, with the pieces that contractions split into. */
export const STOP_WORDS: ReadonlySet<string> = new Set(
  `a about after again all also am an and any are as at be because been before being both but by can could d did didn do
  does doesn doing don during each for from had has have having he her here hers herself him himself his how i if in into
  is isn it its itself just ll m me might more most much must my myself no nor not of on or other our ours re s she should
  so some such t than that the their theirs them themselves then there these they this those to too us ve very was wasn we
  were what when where which while who whom whose why will with would you your yours yourself`.split(/\s+/),
)

/** Forms that no suffix rule reaches, each after its base. Those that are also common nouns ("left", "rose") stay out. */
const IRREGULAR = `become became,begin began begun,break broke broken,bring brought,build built,buy bought,catch caught,
  child children,choose chose chosen,come came,draw drew drawn,drink drank drunk,drive drove driven,eat ate eaten,
  fall fell fallen,feed fed,feel felt,fight fought,find found,fly flew flown,foot feet,forget forgot forgotten,
  get got gotten,give gave given,go went gone goes,grow grew grown,hear heard,hide hid hidden,hold held,keep kept,
  know knew known,lead led,lend lent,lose lost,make made,man men,mean meant,meet met,mouse mice,pay paid,person people,
  ride rode ridden,run ran,say said,see saw seen,seek sought,sell sold,send sent,shoot shot,sing sang sung,sit sat,
  sleep slept,speak spoke spoken,spend spent,stand stood,steal stole stolen,swim swam swum,take took taken,teach taught,
  tell told,think thought,throw threw thrown,tooth teeth,understand understood,wake woke woken,wear wore worn,wife wives,
  win won,woman women,write wrote written`

const BASES = new Map(
  IRREGULAR.split(/,\s*/).flatMap((group) => {
    const [base = '', ...forms] = group.split(' ')
    return forms.map((form) => [form, base] as const)
  }),
)

/** Takes a lower-case word. Only plain Latin letters are stemmed, so a code or a number stays whole. */
export function stem(word: string): string {
  return /^[a-z]+$/.test(word) ? stemmer(BASES.get(word) ?? word) : word
}
