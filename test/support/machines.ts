// Machines that each sync a folder with a memory of their own, and meet when a test says so.
import { mkdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { defineSchema } from 'factweave'
import { fileKeys, syncFolder } from 'factweave/folder'
import { readFiles, writeFiles } from './folders.js'
import { exchange, localMemory } from './local-memory.js'
import { tempDir } from './temp-dir.js'

export function machine(files = {}) {
  const [dir, stateDir] = [join(tempDir(), 'memory'), tempDir()]
  mkdirSync(dir)
  writeFiles(dir, files)
  const memory = localMemory(defineSchema(fileKeys))
  const events = []
  const sync = (options = {}) =>
    syncFolder(memory, dir, { stateDir, onEvent: ({ type, path }) => events.push(`${type} ${path}`), ...options })
  const remove = (...paths) => {
    for (const path of paths) rmSync(join(dir, path), { recursive: true })
  }
  return {
    dir,
    stateDir,
    memory,
    events,
    sync,
    remove,
    write: (more) => writeFiles(dir, more),
    read: (encoding?) => readFiles(dir, encoding),
  }
}

export async function meet(...machines) {
  for (const { sync } of machines) await sync()
  exchange(...machines.map(({ memory }) => memory))
  for (const { sync } of machines) await sync()
}

export async function pair(files) {
  const machines = [machine(files), machine()]
  await meet(...machines)
  return machines
}

export const FILES = {
  'CLAUDE.md': '# Rules\none\ntwo\nthree\n',
  '.claude/skills/pdf/SKILL.md': 'Read PDFs\n',
  'AGENTS.md': 'Be brief\n',
}
