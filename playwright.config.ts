import { defineConfig } from '@playwright/test'
import { findChromium } from './test/setup/chromium.mjs'

export default defineConfig({
  testDir: 'test',
  testMatch: '**/*.spec.ts',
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
