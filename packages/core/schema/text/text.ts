import type { StoredRecord } from '../../format/record.js'
import type { Declaration, DeclarationOptions, Rewriter, Rule } from '../declaration.js'
import { declare } from '../declarations.js'
import { endOf, lineOf } from './line-format.js'
import { type Line, LineTree } from './line-tree.js'
import { rewrite } from './rewrite.js'

const claimsOf = (lines: readonly Line[]) => lines.flatMap((line) => line.claims)

function join(standing: readonly StoredRecord[]): string {
  const lines = new Map<string, string>()
  for (const claim of standing) {
    const line = lineOf(claim)
    if (line && !lines.has(line.at[0])) lines.set(line.at[0], line.text)
  }
  const texts = [...lines.values()]
  return texts.join('\n') + (texts.length && standing.some((claim) => endOf(claim)) ? '\n' : '')
}

const standingIn = ({ lines, ends }: LineTree) => [...claimsOf(lines), ...ends]

function rewriterOf(heads: readonly StoredRecord[]): Rewriter {
  const tree = new LineTree(heads)
  // A retraction with a window hides lines for a time, and these heads are those of any time.
  const isTimeless = !heads.some((head) => head.hasWindow)
  return {
    plan: (input, settle) => rewrite(input, tree, settle),
    follow: (claims) => tree.follow(claims),
    value: () => (isTimeless && tree.ends.length ? join(standingIn(tree)) : undefined),
  }
}

const textRule: Rule = {
  ops: ['line', 'retract'],
  // A scratchpad is shared work: a model may edit a line that the user wrote.
  ranked: false,
  standing: ({ heads }) => standingIn(new LineTree(heads)),
  value: join,
  conflict({ heads }) {
    const contested = new LineTree(heads).contested()
    return contested.length ? claimsOf(contested) : undefined
  },
  rewrite: rewriterOf,
}

/**
 * Text that merges by line. `set` takes the whole text and stores its difference from the view that was read.
 * Concurrent versions of a line all stay, and show in `conflicts` until one is left or `resolve` accepts them.
 */
export function text(options?: DeclarationOptions): Declaration<'text', string | undefined, string> {
  return declare('text', undefined, textRule, options)
}
