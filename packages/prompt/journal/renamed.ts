import type { KeySpace } from '../../core/index.js'

/** Today's name for a key that a model knows by an earlier one, unless its values have changed meaning since. */
export function renamedTo(space: KeySpace, name: string): string | undefined {
  const lineage = space.lineageOf(name)
  if (!lineage || lineage.key === name) return name
  const since = lineage.versions.slice(lineage.spellings.lastIndexOf(name))
  const isSame = since.every(({ up, declaration }) => !up && declaration.kind === lineage.today.declaration.kind)
  return isSame ? lineage.key : undefined
}
