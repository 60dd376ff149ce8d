/** Long enough to make sense alone, and short enough that several fit in a prompt. */
const PASSAGE_LENGTH = 800

/** Where to cut, best first: after a line, a sentence or a word. */
const BREAKS = [/^.*\n/s, /^.*(?:[.!?] |[。！？])/s, /^.*\s/s]

function cut(text: string): number {
  const head = text.slice(0, PASSAGE_LENGTH)
  for (const pattern of BREAKS) {
    const length = pattern.exec(head)?.[0].length ?? 0
    if (length > PASSAGE_LENGTH / 4) return length
  }
  return /[\ud800-\udbff]$/.test(head) ? head.length - 1 : head.length
}

/** Cuts a document at its blank lines, so that an edit changes only its own passage. A heading joins what follows. */
export function passagesOf(document: string): string[] {
  const passages: string[] = []
  let heading = ''
  for (const paragraph of document.split(/\n[ \t\r]*\n/)) {
    let rest = (heading + paragraph).trim()
    heading = rest.length < PASSAGE_LENGTH / 4 && /^#{1,6} [^\n]*$/.test(paragraph.trim()) ? `${rest}\n\n` : ''
    if (heading) continue
    while (rest) {
      const length = rest.length > PASSAGE_LENGTH ? cut(rest) : rest.length
      passages.push(rest.slice(0, length).trimEnd())
      rest = rest.slice(length).trimStart()
    }
  }
  return heading ? [...passages, heading.trim()] : passages
}
