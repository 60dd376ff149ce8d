import { createHash } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { boundIn, fail, isObject, type Ledger, parseVersion } from '../../core/index.js'
import { ifMissing, makeFolder, replaceFile } from '../../storage/index.js'
import { bytesOf } from './exact-text.js'

const STATE_FORMAT = 1

/** When a file and the memory last agreed: what the file held, and the memory's version. Edits are based on it. */
export interface Base {
  readonly hash: string
  readonly version: string
}

export interface FolderState {
  identity: string | undefined
  readonly bases: Map<string, Base>
  /** The files that were executable then. */
  readonly executables: Set<string>
}

export const hashOf = (text: string | undefined) =>
  text === undefined ? undefined : createHash('sha256').update(bytesOf(text)).digest('base64url')

/** Most files share a version, which grows with the space's writers, so each version is written once. */
const storedType = z.object({
  identity: z.string().optional(),
  versions: z.array(z.string()),
  files: z.array(z.tuple([z.string(), z.string(), z.number()])),
  executables: z.array(z.string()).optional(),
})

const fileIn = (folder: string) => join(folder, 'state.json')

/**
 * A lost or damaged state costs no text: a file with no base is joined with the memory's, and none is deleted.
 * So is one whose base the memory lacks, which would otherwise be taken for a change made elsewhere.
 */
export async function loadState(folder: string, ledger: Ledger): Promise<FolderState> {
  const text = await readFile(fileIn(folder), 'utf8').catch(ifMissing)
  let stored: unknown
  try {
    stored = JSON.parse(text ?? '')
    if (isObject(stored) && stored.format === STATE_FORMAT) {
      const { identity, versions, files, executables } = storedType.parse(stored)
      const held = versions.map((version) => (boundIn(ledger, parseVersion(version)) ? version : undefined))
      const bases = files.flatMap(([path, hash, index]) =>
        held[index] ? [[path, { hash, version: held[index] }] as const] : [],
      )
      return { identity, bases: new Map(bases), executables: new Set(executables) }
    }
  } catch {}
  if (isObject(stored) && Number(stored.format) > STATE_FORMAT)
    fail('unsupported_version', `${fileIn(folder)} has format ${stored.format}; upgrade factweave.`)
  return { identity: undefined, bases: new Map(), executables: new Set() }
}

export function formatState({ identity, bases, executables: all }: FolderState): string {
  const versions = [...new Set(Array.from(bases.values(), ({ version }) => version))]
  const files = Array.from(bases, ([path, { hash, version }]) => [path, hash, versions.indexOf(version)])
  const executables = all.size ? [...all] : undefined
  return JSON.stringify({ format: STATE_FORMAT, identity, versions, files, executables })
}

export async function saveState(folder: string, state: FolderState): Promise<void> {
  await makeFolder(folder)
  await replaceFile(fileIn(folder), Buffer.from(formatState(state)))
}
