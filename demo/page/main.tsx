import { StrictMode } from 'react'
import { createRoot } from 'react-dom/client'
import { spaceName } from '../shared/schema.js'
import { App } from './app.js'
import { type DeviceName, openDevice, TITLES } from './device.js'

const query = new URLSearchParams(location.search)
const space = spaceName.safeParse(query.get('space')).data ?? 'demo'
const all = Object.keys(TITLES) as DeviceName[]
const alone = all.filter((name) => name === query.get('device'))

const devices = await Promise.all((alone.length ? alone : all).map((name) => openDevice(name, space)))
createRoot(document.getElementById('root') as HTMLElement).render(
  <StrictMode>
    <App devices={devices} />
  </StrictMode>,
)

navigator.serviceWorker?.register('/service-worker.js').catch((error) => {
  console.warn('The page will not reload offline.', error)
})
