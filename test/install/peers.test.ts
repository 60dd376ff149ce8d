// The golden file lists what the lowest version of each peer's range exports. To change a range, first run the tests of
// its integration with that version installed, and then put its exports there.
import { readdirSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'

const { peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'))
const lowest = JSON.parse(readFileSync('test/install/golden/lowest-peers.json', 'utf8'))
const sources = readdirSync('packages', { recursive: true })
  .filter((path) => /\.tsx?$/.test(path) && !/\.test\.|^python/.test(path))
  .map((path) => readFileSync(`packages/${path}`, 'utf8'))

/** What the library takes from a package at run time. */
function namesUsed(peer: string): string[] {
  if (peer === 'zod')
    return sources.flatMap((text) => Array.from(text.matchAll(/\bz\s*\.(\w+)\(/g), ([, name]) => name))
  return sources
    .flatMap((text) => [...text.matchAll(/^import \{([^}]*)\} from '([^']*)'/gm)])
    .flatMap(([, names, from]) => (from === peer ? names.split(',') : []))
    .map((name) => name.trim().split(' ')[0])
    .filter((name) => name && name !== 'type')
}

test.each(Object.entries(peerDependencies))('%s has all that we use at the lowest versions of %s', (peer, range) => {
  const versions = lowest[peer] ?? {}
  expect(Object.keys(versions)).toEqual(range.match(/\d+\.\d+\.\d+/g))
  for (const names of Object.values(versions))
    expect(namesUsed(peer).filter((name) => !names.split(' ').includes(name))).toEqual([])
})
