import { expect, onTestFinished, test, vi } from 'vitest'
import { promptOf, startProvider } from './provider-mock.js'

const realFetch = fetch

/** An SDK that misses the setting falls back to its provider's real address, which a test must never call. */
function fetchOnlyFrom(baseUrl) {
  return async (input, init) => {
    const url = new URL(input.url ?? input)
    if (!baseUrl || url.origin !== new URL(baseUrl).origin) throw new Error(`${url} is not this test's mock`)
    return realFetch(input, init)
  }
}

/** Runs an example as it stands, with a loopback mock in its provider's place, and returns what it printed. */
async function run(name, baseUrl = '') {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {})
  vi.stubEnv('ANTHROPIC_BASE_URL', baseUrl)
  vi.stubEnv('ANTHROPIC_API_KEY', 'none')
  vi.stubGlobal('fetch', fetchOnlyFrom(baseUrl))
  onTestFinished(() => void vi.unstubAllEnvs().unstubAllGlobals().restoreAllMocks())
  await import(`../../demo/examples/${name}.ts`)
  return log.mock.calls.map((call) => call.join(' ')).join('\n')
}

test('an example can call its own mock and no other server', async () => {
  const [own, other] = [await startProvider([]), await startProvider([])]
  await expect(fetchOnlyFrom(own.baseURL)(other.baseURL)).rejects.toThrow("is not this test's mock")
  await expect(fetchOnlyFrom('')(other.baseURL)).rejects.toThrow("is not this test's mock")
})

test.each(['langgraph', 'mcp', 'folder', 'transfer'])('%s', async (name) => {
  expect(await run(name)).toContain('green tea')
})

test('memory-tool', async () => {
  const input = { command: 'create', path: '/memories/user.md', file_text: 'green tea' }
  const { baseURL } = await startProvider([{ tool: 'memory', input }, { text: 'Noted.' }])
  expect(await run('memory-tool', baseURL.replace('/v1', ''))).toBe('[["file.memories/user.md","green tea"]]')
})

test("ai-sdk: useChat's history and the handoff keep the prefix, through a tool step and a regenerate", async () => {
  const remember = { tool: 'remember', input: { key: 'diet', value: 'vegan' } }
  const { baseURL, requests } = await startProvider([
    remember,
    { text: 'Ao 26.' },
    { text: 'First.' },
    { text: 'Second.' },
  ])
  expect(await run('ai-sdk', baseURL)).toMatch(/Ao 26.\nuser And tomorrow\?\nassistant Second.$/)
  const prompts = requests.map(promptOf)
  expect(prompts.map((prompt) => [prompt.includes('Lisbon'), prompt.includes('Porto')].join())).toEqual([
    'true,false',
    'true,false',
    'true,true',
    'true,true',
  ])
  for (const index of [1, 2, 3]) expect(prompts[index].slice(0, prompts[index - 1].length)).toBe(prompts[index - 1])
})
