// One memory behind two folders. Run: npx tsx demo/examples/folder.ts
import { appendFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { defineSchema, openMemory } from 'factweave'
import { fileKeys, syncFolder } from 'factweave/folder'

const root = mkdtempSync(join(tmpdir(), 'factweave-'))
const [laptop, desktop] = [join(root, 'laptop'), join(root, 'desktop')]
const memory = await openMemory({ schema: defineSchema(fileKeys), space: 'u1', source: 'stated' })
memory.set('file.CLAUDE.md', '# Notes\n')
for (const dir of [laptop, desktop]) await syncFolder(memory, dir)

appendFileSync(join(laptop, 'CLAUDE.md'), '- Likes green tea\n')
appendFileSync(join(desktop, 'CLAUDE.md'), '- Runs the linter first\n')
for (const dir of [laptop, desktop]) await syncFolder(memory, dir)
console.log(readFileSync(join(desktop, 'CLAUDE.md'), 'utf8'))

await memory.close()
rmSync(root, { recursive: true })
