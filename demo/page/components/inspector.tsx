import { mountMemoryPanel, mountPromptPanel } from 'factweave/inspector'
import { useCallback, useState } from 'react'
import { type Device, type DeviceName, TITLES } from '../device.js'
import type { Requests } from '../requests.js'

export type Tab = DeviceName | 'prompt'

interface Props {
  devices: readonly Device[]
  requests: Requests
  storyTab: Tab | undefined
  isLocked: boolean
}

function MemoryOf({ device: { memory }, isLocked }: { device: Device; isLocked: boolean }) {
  const mount = useCallback((element: HTMLDivElement) => mountMemoryPanel(element, memory).unmount, [memory])
  return <div className="pane" ref={mount} inert={isLocked} />
}

/** It stays mounted while hidden, as it must hear of every request. */
function Prompts({ requests, isHidden }: { requests: Requests; isHidden: boolean }) {
  const mount = useCallback(
    (element: HTMLDivElement) => {
      const panel = mountPromptPanel(element)
      const stop = requests.subscribe(panel.show)
      return () => {
        stop()
        panel.unmount()
      }
    },
    [requests],
  )
  return <div className="pane" ref={mount} hidden={isHidden} />
}

export function Inspector({ devices, requests, storyTab, isLocked }: Props) {
  const [chosen, choose] = useState<Tab>()
  const wanted = chosen ?? storyTab
  const device = wanted === 'prompt' ? undefined : (devices.find(({ name }) => name === wanted) ?? devices[0])
  const tab = device?.name ?? wanted
  const tabs = [...devices.map(({ name }) => [name, `${TITLES[name]} memory`] as const), ['prompt', 'Prompt'] as const]
  return (
    <section className="card inspector" aria-label="Inspector">
      <header>
        {tabs.map(([name, label]) => (
          <button type="button" key={name} aria-pressed={name === tab} onClick={() => choose(name)}>
            {label}
          </button>
        ))}
      </header>
      {device && <MemoryOf device={device} isLocked={isLocked} />}
      <Prompts requests={requests} isHidden={tab !== 'prompt'} />
    </section>
  )
}
