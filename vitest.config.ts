import { defineConfig } from 'vitest/config'

const source = (path: string) => new URL(`./packages/${path}`, import.meta.url).pathname

// These mock no module, leave no global changed and load no provider's SDK, so one process can run many of them.
const SHARING = ['packages/{core,protocol,prompt,agent}/**/*.test.ts', 'test/model/*.test.ts']

export default defineConfig({
  resolve: {
    alias: [
      { find: /^factweave$/, replacement: source('index.node.ts') },
      { find: /^factweave\/storage\/(.+)$/, replacement: source('storage/$1.ts') },
      { find: /^factweave\/inspector$/, replacement: source('react/inspector/public.ts') },
      { find: /^factweave\/(prompt|agent|server|react|react\/chat)$/, replacement: source('$1/public.ts') },
      { find: /^factweave\/transfer$/, replacement: source('integrations/transfer/public.node.ts') },
      { find: /^factweave\/(.+)$/, replacement: source('integrations/$1/public.ts') },
    ],
  },
  test: {
    projects: [
      {
        extends: true,
        test: { name: 'isolated', include: ['{packages,demo,test}/**/*.test.{ts,tsx}'], exclude: SHARING },
      },
      { extends: true, test: { name: 'sharing', include: SHARING, isolate: false } },
    ],
    exclude: ['**/node_modules/**', 'packages/python/**'],
    maxWorkers: '100%',
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 10 }, requireAssertions: true },
  },
})
