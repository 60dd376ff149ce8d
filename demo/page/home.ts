// The user's own space, which no story touches.

import { erase } from 'factweave'
import { createAssistant } from 'factweave/ai-sdk'
import { indexedDbStorage } from 'factweave/storage/indexeddb'
import { assistantOptions } from '../shared/assistant.js'
import { type Device, type DeviceName, openDevice } from './device.js'
import { Requests, socketUrl } from './requests.js'

/** The model's name, set when the page is bundled. The key stays on the server. */
declare const MODEL: string | null

export const model = MODEL

export interface Home {
  readonly space: string
  readonly devices: readonly Device[]
  readonly requests: Requests
}

/** Where the browser allows no local storage, a switch holds for this tab alone. */
function withSwitches<T>(use: (switches: Storage) => T): T | undefined {
  try {
    return use(localStorage)
  } catch {
    return undefined
  }
}

/** All tabs of a device share its switch, or one that stayed online would pass on the others' writes. */
function sharingItsSwitch(device: Device): Device {
  const key = `offline:${device.name}:${device.memory.space}`
  if (withSwitches((switches) => switches.getItem(key))) device.setOnline(false)
  addEventListener('storage', (event) => event.key === key && device.setOnline(!event.newValue))
  return {
    ...device,
    setOnline(isOnline) {
      withSwitches((switches) => (isOnline ? switches.removeItem(key) : switches.setItem(key, 'yes')))
      device.setOnline(isOnline)
    },
  }
}

/** It connects whenever a device has, so it needs no retries of its own. */
function watchRequests({ space, devices, requests }: Home): void {
  let socket: WebSocket | undefined
  const connect = () => {
    if (socket && socket.readyState <= WebSocket.OPEN) return
    socket = new WebSocket(socketUrl(`requests/${space}`))
    requests.listenTo(socket)
  }
  for (const { memory } of devices) {
    requests.memories.add(memory)
    memory.onStatus(({ connection }) => connection === 'connected' && connect())
  }
  connect()
}

/** Each device is a replica with an IndexedDB database of its own. */
export async function openHome(space: string, names: readonly DeviceName[]): Promise<Home> {
  const requests = new Requests()
  // A device cannot reach a real model while it is offline, so there its question waits.
  const standIn = model ? undefined : createAssistant(assistantOptions(requests.tell))
  const open = (name: DeviceName) =>
    openDevice(name, { space, url: socketUrl('sync'), storage: indexedDbStorage({ prefix: name }), standIn })
  const home = { space, devices: await Promise.all(names.map((name) => open(name).then(sharingItsSwitch))), requests }
  watchRequests(home)
  return home
}

export async function startOver({ space, devices }: Home): Promise<void> {
  // There is one erasure, and each device has it before the reload, also with no server.
  const [{ memory: eraser }] = devices as [Device]
  erase(eraser, { space })
  for (const { memory, setOnline } of devices) {
    memory.merge(eraser.changes())
    setOnline(true)
  }
  await Promise.allSettled(devices.map(({ memory }) => memory.close()))
  location.reload()
}
