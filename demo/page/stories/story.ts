import type { Device } from '../device.js'
import type { Tab } from '../inspector.js'

export interface Scene {
  readonly phone: Device
  readonly browser: Device
  /** Shows the story's next step, and gives the reader time for the one before. */
  next(): Promise<void>
  show(tab: Tab): void
}

/** One line of an outcome, read back from where the story wrote. */
export interface Finding {
  readonly label: string
  readonly value: string
  /** What is wrong with it, if anything. */
  readonly flaw?: string | false
}

export interface Side {
  readonly title: string
  /** How this side works, in a line. */
  readonly how?: string
  readonly findings: readonly Finding[]
}

export interface Story {
  readonly title: string
  readonly question: string
  readonly steps: readonly string[]
  play(scene: Scene): Promise<readonly Side[]>
}

const PATIENCE = { timeoutMs: 15_000 }

/** Brings the devices online, and waits until each has all that the others wrote. */
export async function meet(...devices: Device[]): Promise<void> {
  for (const device of devices) device.setOnline(true)
  for (const device of [...devices, ...devices]) await device.memory.sync(PATIENCE)
}

/** A value that memory does not hold yet, if there is one, so that a replay shows something new. */
export function unused(choices: readonly [string, ...string[]], held: string | readonly string[] | undefined): string {
  return choices.find((choice) => ![held].flat().includes(choice)) ?? choices[0]
}

export const CITIES = ['Lisbon', 'Porto', 'Madrid'] as const
