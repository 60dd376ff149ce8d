import ts from 'typescript'

const SUPPORTING = 'supporting-types'
const NOTICE = '<!-- Generated from the types. After a change, run `npx vitest run test/api -u`. -->'

const pageOf = (entry: string) => entry.replace('factweave/', '').replaceAll('/', '-')
const isValue = ({ symbol }) => Boolean(symbol.flags & ts.SymbolFlags.Value)

/** Each item with its anchor. Names that differ only in case share one, so later ones are numbered, as a Markdown host does. */
function anchored(items) {
  const seen = new Map()
  return items.map((item) => {
    const name = item.name.toLowerCase()
    const count = seen.get(name) ?? 0
    seen.set(name, count + 1)
    return { ...item, anchor: count ? `${name}-${count}` : name }
  })
}

/** The pages of the API reference by file name: one for each entry point, with its functions before its types. */
export function referenceOf({ entries, reached }): Map<string, string> {
  const pages = [
    ...entries.map(({ entry, items }) => ({
      file: `${pageOf(entry)}.md`,
      title: `The entry point \`${entry}\``,
      items: anchored([...items.filter(isValue), ...items.filter((item) => !isValue(item))]),
    })),
    {
      file: `${SUPPORTING}.md`,
      title: 'Types that others are built from, and that are not exported',
      items: anchored(reached.filter(({ from }) => !from)),
    },
  ]
  const places = new Map(
    pages.toReversed().flatMap(({ file, items }) => items.map((item) => [item.symbol, { file, ...item }])),
  )

  function textOf({ file, title, items }): string {
    const linkTo = (place) => `[\`${place.name}\`](${place.file === file ? '' : place.file}#${place.anchor})`
    const section = ({ name, documented, names, from }) => [
      `## ${name}`,
      from ? `From \`${from}\`.` : `\`\`\`typescript\n${documented}\n\`\`\``,
      ...(names.length ? [`See ${names.map((symbol) => linkTo(places.get(symbol))).join(', ')}.`] : []),
    ]
    const contents = items.filter(isValue).map((item) => linkTo({ file, ...item }))
    return `${[NOTICE, `# ${title}`, contents.join(', '), ...items.flatMap(section)].filter(Boolean).join('\n\n')}\n`
  }

  const list = entries.map(({ entry, items }) => {
    const values = items.filter(isValue).map(({ name }) => `\`${name}\``)
    return `| [\`${entry}\`](${pageOf(entry)}.md) | ${values.join(', ')} |`
  })
  const index = [
    `${NOTICE}\n\n# API reference\n\n| entry point | exports, besides types |\n|---|---|`,
    ...list,
    `\nSome signatures are built from [types that are not exported](${SUPPORTING}.md).\n`,
  ]
  return new Map([['README.md', index.join('\n')], ...pages.map((page) => [page.file, textOf(page)])])
}
