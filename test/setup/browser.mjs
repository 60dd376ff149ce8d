// Makes sure that the browser tests have a Chromium: finds one, else installs one, else says how to.
import { spawnSync } from 'node:child_process'
import { findChromium } from './chromium.mjs'

function stop(message) {
  console.error(message)
  process.exit(1)
}

function install(command) {
  console.log(`No Chromium found. Running: ${command}`)
  spawnSync(command, { shell: true, stdio: 'inherit', timeout: 300_000 })
}

if (process.env.CHROMIUM_PATH && !findChromium()) {
  stop(`CHROMIUM_PATH is ${process.env.CHROMIUM_PATH}, and there is no such file. Correct it, or unset it.`)
}
// In a container, the system's package also brings the libraries that Playwright's download would lack.
if (!findChromium() && process.getuid?.() === 0 && spawnSync('apt-get', ['--version']).status === 0) {
  install('apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends chromium')
}
if (!findChromium()) install('npx playwright install --no-shell chromium')
if (!findChromium()) {
  stop(`The browser tests need Chromium, and it could not be installed. Do one of these, then run them again:
  sudo apt-get install chromium          (Debian)
  brew install --cask google-chrome      (macOS)
  export CHROMIUM_PATH=/path/to/chrome   (a Chrome, Chromium or Edge that you have)`)
}
