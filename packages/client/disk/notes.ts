import { isObject, parseJson, type SpaceStorage } from '../../core/index.js'

const NOTE_FORMAT = 1

/**
 * Changes a JSON note beside the log, and returns it. `change` gets `{}` for one that is absent or
 * damaged, and returns undefined to leave it be. A note of a later format is neither read nor replaced.
 */
export async function changeNote<Stored extends object>(
  storage: SpaceStorage,
  name: string,
  change: (note: Partial<Stored>, isAbsent: boolean) => Stored | undefined,
): Promise<Partial<Stored>> {
  let result: Partial<Stored> = {}
  await storage.note(name, (text) => {
    const note = parseJson(text ?? '')
    if (isObject(note) && note.v !== NOTE_FORMAT) return text
    result = isObject(note) ? (note as Partial<Stored>) : {}
    const changed = change(result, text === undefined)
    if (!changed) return text
    result = changed
    return JSON.stringify({ v: NOTE_FORMAT, ...changed })
  })
  return result
}
