// `npm run test:python`: lints, type-checks and tests the Python client. Arguments go to pytest.
import { execFileSync } from 'node:child_process'
import { PACKAGE, setUpPython } from '../setup/python.mjs'

const CHECKS = [
  ['ruff', 'check', '../..'],
  ['ruff', 'format', '--check', '../..'],
  ['mypy'],
  ['pytest', '--quiet', ...process.argv.slice(2)],
]

try {
  const python = setUpPython()
  for (const check of CHECKS) execFileSync(python, ['-m', ...check], { cwd: PACKAGE, stdio: 'inherit' })
} catch (error) {
  console.error(error.message)
  process.exitCode = 1
}
