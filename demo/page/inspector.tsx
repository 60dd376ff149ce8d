import { mountMemoryPanel } from 'factweave/inspector'
import { useCallback } from 'react'
import { promptElement } from './assistant.js'
import { type Device, type DeviceName, TITLES } from './device.js'

export type Tab = DeviceName | 'prompt'

interface Props {
  devices: readonly Device[]
  tab: Tab
  show(tab: Tab): void
}

function MemoryOf({ device: { memory } }: { device: Device }) {
  const mount = useCallback((element: HTMLDivElement) => mountMemoryPanel(element, memory).unmount, [memory])
  return <div className="pane" ref={mount} />
}

function adoptPrompt(element: HTMLDivElement) {
  element.append(promptElement)
  return () => promptElement.remove()
}

export function Inspector({ devices, tab, show }: Props) {
  const device = devices.find(({ name }) => name === tab)
  const tabs = [...devices.map(({ name }) => [name, `${TITLES[name]} memory`] as const), ['prompt', 'Prompt'] as const]
  return (
    <section className="card inspector" aria-label="Inspector">
      <header>
        {tabs.map(([name, label]) => (
          <button type="button" key={name} aria-pressed={name === tab} onClick={() => show(name)}>
            {label}
          </button>
        ))}
      </header>
      {device ? <MemoryOf device={device} /> : <div className="pane" ref={adoptPrompt} />}
    </section>
  )
}
