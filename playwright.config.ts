import { defineConfig } from '@playwright/test'
import { findChromium } from './test/setup/chromium.mjs'

export default defineConfig({
  testDir: 'test',
  testMatch: '**/*.spec.ts',
  // Projects start in order. Metro's test is the longest, so it runs beside the others and not after them.
  projects: [
    { name: 'native', testDir: 'test/native' },
    { name: 'web', testIgnore: 'test/native/**' },
  ],
  timeout: 60_000,
  expect: { timeout: 20_000 },
  workers: 2,
  forbidOnly: Boolean(process.env.CI),
  reporter: 'list',
  use: {
    launchOptions: { executablePath: findChromium(), args: ['--disable-gpu', '--disable-quic'] },
    screenshot: 'only-on-failure',
  },
})
