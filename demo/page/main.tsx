import { StrictMode } from 'react'
import { createRoot } from 'react-dom/client'
import { spaceName } from '../shared/schema.js'
import { App } from './components/app.js'
import { type DeviceName, TITLES } from './device.js'
import { openHome } from './home.js'

const query = new URLSearchParams(location.search)
const space = spaceName.safeParse(query.get('space') || 'demo')
const all = Object.keys(TITLES) as DeviceName[]
const alone = all.find((name) => name === query.get('device'))
const root = createRoot(document.getElementById('root') as HTMLElement)

try {
  if (!space.success) throw new Error(space.error.issues[0]?.message)
  const home = await openHome(space.data, alone ? [alone] : all)
  if (alone) document.title = `${TITLES[alone]} · factweave`
  root.render(
    <StrictMode>
      <App home={home} />
    </StrictMode>,
  )
} catch (error) {
  root.render(
    <p className="notice failure" role="alert">
      This memory did not open. {(error as Error).message} <a href="/">Go to the default one</a>
    </p>,
  )
}

navigator.serviceWorker?.register('/service-worker.js').catch((error) => {
  console.warn('The page will not reload offline.', error)
})
