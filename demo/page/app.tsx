import { erase } from 'factweave'
import { useState } from 'react'
import { AgentCard } from './agent-card.js'
import { model } from './assistant.js'
import { Chat } from './chat.js'
import type { Device } from './device.js'
import { Inspector, type Tab } from './inspector.js'
import { StoryStage } from './story-stage.js'

function startOver(devices: readonly Device[]): void {
  if (!confirm('Erase every fact and message, on all devices and on the server?')) return
  // An erasure kills every write that has not seen it. So there is just one, and each device has it before the reload.
  const [{ memory: eraser }] = devices as [Device]
  erase(eraser, { space: eraser.space })
  for (const { memory, setOnline } of devices) {
    memory.merge(eraser.changes())
    setOnline(true)
  }
  void Promise.allSettled(devices.map(({ memory }) => memory.close())).then(() => location.reload())
}

export function App({ devices }: { devices: readonly Device[] }) {
  const [tab, setTab] = useState<Tab>('phone')
  const [phone, browser] = devices as [Device, Device?]
  return (
    <div className={browser ? 'page' : 'page alone'}>
      <header className="masthead">
        <a className="brand" href={`/?space=${phone.memory.space}`}>
          <img src="/icon.svg" alt="" width={24} height={24} />
          factweave
        </a>
        <span className="quiet">{model ? `Model: ${model.name}` : 'Rule-based assistant, no model'}</span>
        <button type="button" onClick={() => startOver(devices)}>
          Start over
        </button>
      </header>
      <main>
        {browser && <StoryStage phone={phone} browser={browser} show={setTab} />}
        <div className="bench">
          {devices.map((device) => (
            <Chat key={device.name} device={device} isAlone={!browser} />
          ))}
          {browser && <AgentCard devices={[phone, browser]} />}
          <Inspector devices={devices} tab={browser || tab === 'prompt' ? tab : phone.name} show={setTab} />
        </div>
      </main>
    </div>
  )
}
