import type { BlockContext, LoadableProvider } from '../../agent/blocks/public.js'
import type { AnyMemory } from '../../core/index.js'
import { filterOf } from '../../prompt/index.js'
import { FILE, fileIn, fileKeys, pathsIn } from '../files.js'
import { withKeys } from '../host.js'
import { FRONT_MATTER } from './front-matter.js'

const SKILL_FILE = /(?:^|\/)([^/]+)\/SKILL\.md$|(?:^|\/)skills\/([^/]+)\.md$/i

/** One top-level text field of YAML front matter: plain, quoted, or folded over indented lines. */
function fieldOf(frontMatter: string, name: string): string | undefined {
  const [, value] = new RegExp(`^${name}:(.*(?:\\r?\\n[ \\t].*)*)`, 'm').exec(frontMatter) ?? []
  const folded = value?.replace(/^\s*[>|][+-]?(?=\s)/, '').replace(/\s+/g, ' ')
  return folded?.trim().replace(/^(["'])(.*)\1$/, '$2') || undefined
}

/**
 * A loadable block of the skills that a folder has synced: each `<name>/SKILL.md` or `skills/<name>.md`.
 * The model sees their names and descriptions, and loads the text of one when it needs it.
 */
export function skillsBlock(memory: AnyMemory): LoadableProvider {
  const replica = withKeys(memory, fileKeys, 'observed')

  function skillsIn(context: BlockContext) {
    const view = replica.reopen(context.view)
    const admits = filterOf(context.view)
    // A filter of all files keeps them out of the facts, as this block is there to show the skills.
    const isHidden = (path: string) => admits(`${FILE}*`) && !admits(FILE + path)
    const skills = new Map<string, { name: string; description?: string; keys: string[]; body: string }>()
    for (const path of pathsIn(view)) {
      const [isSkill, folder, file] = SKILL_FILE.exec(path) ?? []
      if (!isSkill || isHidden(path)) continue
      const text = fileIn(view, path) ?? ''
      const [head = '', frontMatter = ''] = FRONT_MATTER.exec(text) ?? []
      const wanted = fieldOf(frontMatter, 'name') ?? folder ?? file ?? path
      const name = skills.has(wanted) ? path : wanted
      const description = fieldOf(frontMatter, 'description')
      skills.set(name, { name, description, keys: [FILE + path], body: text.slice(head.length).trim() })
    }
    return skills
  }

  return {
    description: 'Instructions for particular tasks. Load a skill before you start on a task that it describes.',
    list: (context) => Array.from(skillsIn(context).values(), ({ body: _, ...item }) => item),
    load: (name, context) => skillsIn(context).get(name)?.body,
  }
}
