import { type Pin, pinOf } from '../../core/index.js'
import { filterOf, inertKey, type Section } from '../../prompt/index.js'
import { type Asking, itemsOfBlock, type OpenBlock, textOfBlock } from './block-set.js'
import { minSourceOf } from './rules.js'

const oneLine = (text: string) => text.replace(/\s+/g, ' ').trim()

const aboutKeys = ({ replica }: Pin, keys: readonly string[] = []) =>
  keys.flatMap((key) => replica.subjectsOf('derived', key))

/** The block, then each of its loaded items. No size or budget is printed: it would change with every edit. */
export async function blockSections(
  block: OpenBlock,
  loaded: ReadonlySet<string> | undefined,
  asking: Asking,
): Promise<{ text: string; sections: Section[] }> {
  const { name, kinds, description, synced, provider } = block
  const view = pinOf(asking.view)
  const [text = '', items] = await Promise.all([textOfBlock(block, asking), itemsOfBlock(block, asking)])
  const list = items.map(
    (item) => `- ${inertKey(item.name)}${item.description ? `: ${oneLine(item.description)}` : ''}`,
  )
  const hidden = provider.private ? { private: true } : {}
  const own: Section = {
    name,
    tag: 'block',
    ...hidden,
    attributes: { kind: kinds.join(', '), ...(description && { description }) },
    text: [...(text ? [text] : []), ...list].join('\n'),
    changes: kinds.includes('writable') ? 'often' : 'rarely',
    about: aboutKeys(view, synced && provider.get ? [synced] : items.flatMap((item) => item.keys ?? [])),
  }
  const opened = items
    .filter((item) => loaded?.has(item.name))
    .map(
      async (item): Promise<Section> => ({
        name: `${name}/${item.name}`,
        tag: 'loaded',
        ...hidden,
        text: (await textOfBlock(block, asking, item.name)) ?? '',
        changes: 'often',
        about: aboutKeys(view, item.keys),
      }),
    )
  return { text, sections: [own, ...(await Promise.all(opened))] }
}

/** One section for each key of `rules()` that holds any. */
export function ruleSections(view: Pin): Section[] {
  const hasPattern = Object.entries(view.schema.keys).some(
    ([key, declared]) => key.endsWith('*') && minSourceOf(declared),
  )
  const keys = [...(hasPattern ? view.keys() : Object.keys(view.schema.keys))].sort()
  return keys.flatMap((key) => {
    const declaration = view.schema.declarationOf(key)
    const members = minSourceOf(declaration) && filterOf(view)(key) ? (view.get(key) as readonly string[]) : []
    if (!members.length) return []
    return {
      name: key,
      tag: 'rules',
      attributes: { description: declaration?.description ?? 'How the user wants you to behave. Follow these.' },
      text: members.map((rule) => `- ${oneLine(rule)}`).join('\n'),
      about: aboutKeys(view, [key]),
    }
  })
}
