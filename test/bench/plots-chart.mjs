import { format } from './figures.mjs'

const OURS = 'factweave'
const PANEL = { width: 420, gap: 18, names: 86, bars: 262 }
const COLUMNS = 2
const MARGIN = 16
const LINE = 17
/** Rates are named as in "updates a second". Every other figure is a cost. */
const IS_RATE = /^\S+ a second\b/

// The chart brings its own background: in an <img>, the colour scheme may be the system's and not the page's.
const STYLE = `
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.work, .ours text { font-weight: 600 }
.hint { fill: #59636e }
.name { text-anchor: end }
rect { fill: #818b98 }
.ours rect { fill: #0969da }
.page { fill: #fff }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .hint { fill: #9198a1 }
  .ours rect { fill: #4493f8 }
  .page { fill: #0d1117 }
}`

const escaped = (text) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`)

/** A table's row may lean on the one above it. A panel has to stand alone. */
function addTo(panels, { work, bars, ratios }) {
  const last = panels.at(-1)
  const [, subject, variant] = (bars.length === 1 && /^(.+), (\w+: \d+)$/.exec(work)) || []
  if (variant) {
    // Rows such as "…, nodes: 1" and "…, nodes: 2" are compared with each other, so they need one scale.
    if (last?.work !== subject) panels.push({ work: subject, bars: [], ratios, isOurs: true })
    panels.at(-1).bars.push([variant, bars[0][1]])
  } else if (!last || !work.startsWith('the same,')) panels.push({ work, bars, ratios })
  else if (String(last.bars) === String(bars)) last.ratios.push(...ratios)
  else panels.push({ work: work.replace('the same', () => last.work.replace(/, [^,]*$/, '')), bars, ratios })
}

function panelsOf(rows) {
  if (!Array.isArray(rows) || !rows.length) throw new Error('Expected a list of rows, as a suite prints with --json.')
  const panels = []
  rows.forEach((row, index) => {
    const bars = Object.entries(row?.values ?? {}).filter(([, value]) => value !== null)
    if (
      typeof row?.work !== 'string' ||
      !bars.length ||
      !bars.every(([, value]) => Number.isFinite(value) && value >= 0)
    )
      throw new Error(`Row ${index + 1} needs a "work" and "values" that are numbers of 0 or more.`)
    const ratios = row.peer && Number.isFinite(row.ratio) ? [`${format(row.ratio)} × ${row.peer}`] : []
    addTo(panels, { work: row.work, bars, ratios })
  })
  return panels
}

const hintOf = ({ work, ratios }) => [IS_RATE.test(work) ? 'more is better' : 'less is better', ...ratios].join(' · ')

const heightOf = ({ bars }) => (bars.length + 2) * LINE + PANEL.gap

/** Each panel has its own linear scale, from zero. */
function draw(panel, x, y) {
  const most = Math.max(...panel.bars.map(([, value]) => value)) || 1
  const bars = panel.bars.map(([name, value], index) => {
    const top = (index + 2) * LINE + 2
    const width = value && Math.max(1, Math.round((value / most) * PANEL.bars))
    return [
      name === OURS || panel.isOurs ? '<g class="ours">' : '<g>',
      `<text class="name" x="${PANEL.names - 8}" y="${top + 10}">${escaped(name)}</text>`,
      `<rect x="${PANEL.names}" y="${top}" width="${width}" height="12"/>`,
      `<text x="${PANEL.names + width + 6}" y="${top + 10}">${format(value)}</text></g>`,
    ].join('')
  })
  return [
    `<g transform="translate(${x} ${y})">`,
    `<text class="work" y="11">${escaped(panel.work)}</text>`,
    `<text class="hint" y="${10 + LINE}">${escaped(hintOf(panel))}</text>`,
    ...bars,
    '</g>',
  ].join('\n')
}

const inWords = (panel) =>
  `${panel.work} (${hintOf(panel)}): ${panel.bars.map(([name, value]) => `${name} = ${format(value)}`).join('; ')}.`

/** One SVG with a small bar chart for each of the rows that `comparison` makes. */
export function chartOf(rows, title = 'factweave beside its peers') {
  const panels = panelsOf(rows)
  const drawn = []
  let y = MARGIN
  for (let first = 0; first < panels.length; first += COLUMNS) {
    const line = panels.slice(first, first + COLUMNS)
    drawn.push(...line.map((panel, column) => draw(panel, MARGIN + column * PANEL.width, y)))
    y += Math.max(...line.map(heightOf))
  }
  const width = Math.min(COLUMNS, panels.length) * PANEL.width + MARGIN
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${y}" viewBox="0 0 ${width} ${y}" role="img" aria-labelledby="title" aria-describedby="figures">`,
    `<title id="title">${escaped(title)}</title>`,
    `<desc id="figures">${escaped(panels.map(inWords).join('\n'))}</desc>`,
    `<style>${STYLE}\n</style>`,
    `<rect class="page" width="${width}" height="${y}" rx="6"/>`,
    ...drawn,
    '</svg>\n',
  ].join('\n')
}
