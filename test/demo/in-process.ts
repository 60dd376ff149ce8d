import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { serve } from '../../demo/server/serve.js'
import { settingsIn } from '../../demo/server/settings.js'

/** The demo's server in this process, on fresh data and with no page. */
export async function startDemo(env = {}) {
  const data = mkdtempSync(join(tmpdir(), 'factweave-'))
  const { url, stop } = await serve(settingsIn({ PORT: '0', FACTWEAVE_DATA: data, ...env }), new Map())
  return {
    url,
    post: (route, body, headers) =>
      fetch(`${url}/api/${route}`, {
        method: 'POST',
        headers,
        body: typeof body === 'string' ? body : JSON.stringify(body),
      }),
    stop: () => stop().finally(() => rmSync(data, { recursive: true, force: true })),
  }
}
