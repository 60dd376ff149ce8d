import { defineConfig } from 'vitest/config'

const source = (path: string) => new URL(`./packages/${path}`, import.meta.url).pathname

export default defineConfig({
  resolve: {
    alias: [
      { find: /^factweave$/, replacement: source('index.node.ts') },
      { find: /^factweave\/storage\/(.+)$/, replacement: source('storage/$1.ts') },
      { find: /^factweave\/inspector$/, replacement: source('react/inspector/public.ts') },
      { find: /^factweave\/(prompt|agent|server|react)$/, replacement: source('$1/public.ts') },
      { find: /^factweave\/(.+)$/, replacement: source('integrations/$1/public.ts') },
    ],
  },
  test: {
    include: ['{packages,demo,test}/**/*.test.{ts,tsx}'],
    exclude: ['**/node_modules/**'],
    maxWorkers: '100%',
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 10 }, requireAssertions: true },
  },
})
