import { StrictMode } from 'react'
import { createRoot } from 'react-dom/client'
import { spaceName } from '../shared/schema.js'
import { App } from './app.js'
import { type DeviceName, openDevice, TITLES } from './device.js'

const query = new URLSearchParams(location.search)
const space = spaceName.safeParse(query.get('space') || 'demo')
const all = Object.keys(TITLES) as DeviceName[]
const alone = all.find((name) => name === query.get('device'))
const root = createRoot(document.getElementById('root') as HTMLElement)

try {
  if (!space.success) throw new Error(space.error.issues[0]?.message)
  const devices = await Promise.all((alone ? [alone] : all).map((name) => openDevice(name, space.data)))
  if (alone) document.title = `${TITLES[alone]} · factweave`
  root.render(
    <StrictMode>
      <App devices={devices} />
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
