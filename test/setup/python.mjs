// The environment that the Python client's checks run in.
import { spawnSync } from 'node:child_process'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const PACKAGE = fileURLToPath(new URL('../../packages/python', import.meta.url))
const VENV = join(PACKAGE, '.venv')
const PINS = join(PACKAGE, 'requirements-dev.txt')
/** A copy of the pins, written once they are installed. */
const INSTALLED = join(VENV, 'installed.txt')

export const pythonIn = (venv) => join(venv, process.platform === 'win32' ? 'Scripts/python.exe' : 'bin/python')

const succeeds = (command, args, stdio = 'ignore') => spawnSync(command, args, { stdio }).status === 0

/** The interpreter that PYTHON names, or else one on PATH. It can make a venv. */
export function findPython() {
  const names = process.env.PYTHON ? [process.env.PYTHON] : ['python3', 'python']
  const found = names.find((name) =>
    succeeds(name, ['-c', 'import ensurepip, sys; assert sys.version_info >= (3, 10)']),
  )
  if (found) return found
  throw new Error(`The Python client's tests need Python 3.10 or later with its venv module, and ${names.join(' or ')} is not that. Do one of these, then run them again:
  sudo apt-get install python3 python3-venv   (Debian)
  brew install python                         (macOS)
  export PYTHON=/path/to/python3              (one that you have)`)
}

/** Makes the venv on a fresh clone, and again whenever the pins change. Returns its interpreter. */
export function setUpPython() {
  const python = pythonIn(VENV)
  const pins = readFileSync(PINS, 'utf8')
  if (existsSync(python) && existsSync(INSTALLED) && readFileSync(INSTALLED, 'utf8') === pins) return python
  const system = findPython()
  console.log(`Installing the Python tools in ${VENV}`)
  const install = ['-m', 'pip', 'install', '--quiet', '--no-compile', '--no-deps', '--requirement', PINS]
  if (!succeeds(system, ['-m', 'venv', '--clear', VENV], 'inherit') || !succeeds(python, install, 'inherit'))
    throw new Error('The Python tools could not be installed. The cause is above.')
  writeFileSync(INSTALLED, pins)
  return python
}
