// A process that shares a folder. `write <dir> <name>` appends and compacts without end, and prints each item
// once it is saved. `hold <dir>` takes the lock, says so, and never lets go.
import { writeSync } from 'node:fs'
import { fileStorage } from '../../packages/storage/file.js'

const [mode, dir, name] = process.argv.slice(2)
const handle = fileStorage(dir).open('u1', { changed() {}, damaged: (error) => writeSync(1, `${error.message}\n`) })

if (mode === 'hold') {
  await handle.compact(() => {
    writeSync(1, 'holding\n')
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000)
    process.exit(1)
  })
}

const known = new Set<string>()
for (let count = 1; ; count++) {
  const item = `${name}.${count}`
  await handle.append(Buffer.from(item.padEnd(count % 3 ? 0 : 100_000)))
  known.add(item)
  writeSync(1, `${item}\n`)
  if (count % 4) continue
  await handle.compact((unread) => {
    for (const update of unread) for (const other of Buffer.from(update).toString().trim().split(' ')) known.add(other)
    return Buffer.from([...known].join(' '))
  })
}
