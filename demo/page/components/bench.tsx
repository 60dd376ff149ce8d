import { type Device, type DeviceName, TITLES } from '../device.js'
import type { Requests } from '../requests.js'
import { DevicePane } from './device-pane.js'
import { Inspector, type Tab } from './inspector.js'

interface Props {
  /** A text stands for a device that is not open. */
  seats: Partial<Record<DeviceName, Device | string>>
  requests: Requests
  isHome?: boolean
  isHidden?: boolean
  /** While a story plays, it alone has the controls. */
  isLocked?: boolean
  storyTab?: Tab
}

export function Bench({ seats, requests, isHome = false, isHidden, isLocked = false, storyTab }: Props) {
  const all = Object.entries(seats) as [DeviceName, Device | string][]
  const devices = all.flatMap(([, seat]) => (typeof seat === 'string' ? [] : seat))
  return (
    <div className="bench" hidden={isHidden}>
      {all.map(([name, seat]) =>
        typeof seat === 'string' ? (
          <section key={name} className={`card device vacant ${name}`} aria-label={TITLES[name]}>
            <p className="quiet">{seat}</p>
          </section>
        ) : (
          <DevicePane
            key={name}
            device={seat}
            isHome={isHome}
            canPopOut={isHome && all.length > 1}
            isLocked={isLocked}
          />
        ),
      )}
      <Inspector devices={devices} requests={requests} storyTab={storyTab} isLocked={isLocked} />
    </div>
  )
}
