import { expect, onTestFinished, test, vi } from 'vitest'
import { promptOf, startProvider } from './provider-mock.js'

/** Runs an example as it stands, with a loopback mock in its provider's place, and returns what it printed. */
async function run(name, baseUrl = '') {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {})
  vi.stubEnv('ANTHROPIC_BASE_URL', baseUrl)
  vi.stubEnv('ANTHROPIC_API_KEY', 'none')
  onTestFinished(() => void vi.unstubAllEnvs().restoreAllMocks())
  await import(`../../demo/examples/${name}.ts`)
  return log.mock.calls.map((call) => call.join(' ')).join('\n')
}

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
