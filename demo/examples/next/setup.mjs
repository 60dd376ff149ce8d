// Packs this checkout's library and installs the dependencies, on a fresh clone and again whenever either changes.
// An app of your own installs factweave like any other package, and needs none of this.
import { execSync } from 'node:child_process'
import { readFileSync, renameSync, statSync } from 'node:fs'

const root = '../../..'
const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0
const run = (command, cwd) => execSync(command, { cwd, stdio: 'inherit' })

if (!modified(`${root}/dist/index.js`)) run('npm run prestart', root)

if (modified('factweave.tgz') < modified(`${root}/dist/index.js`)) {
  const { name, version } = JSON.parse(readFileSync(`${root}/package.json`, 'utf8'))
  run(`npm pack --ignore-scripts --loglevel=warn ${root}`)
  renameSync(`${name}-${version}.tgz`, 'factweave.tgz')
}

if (modified('node_modules/.package-lock.json') < Math.max(modified('package-lock.json'), modified('factweave.tgz'))) {
  run('npm ci --include=dev --ignore-scripts --no-audit --no-fund')
}
