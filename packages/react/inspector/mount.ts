import { type ComponentChild, h, render } from 'preact'
import { fail, type Memory, pinOf, replicaOf, type Schema, type Unsubscribe } from '../../core/index.js'
import type { Turn } from '../../prompt/public.js'
import { watchKeys } from '../watch.js'
import { costOf } from './cost.js'
import { Deliveries } from './deliveries.js'
import { MemoryPanel } from './memory-panel.js'
import { type Logged, TurnsPanel } from './prompt-panel.js'
import { STYLES } from './styles.js'

export interface Panel {
  /** Removes the panel, and stops watching. It needs no `this`. */
  unmount(): void
}

export interface PromptPanel extends Panel {
  /** Call it each time that you send a turn, a retry too. Only what it was given counts as cached. */
  show<S extends Schema>(turn: Turn<S>): void
}

const MOST_TURNS = 40

/** A shadow root keeps the app's styles and the panel's apart. All that changes in one task is drawn once. */
function mount(parent: Element, content: () => ComponentChild) {
  if (!parent?.ownerDocument) fail('invalid_argument', 'Expected an element to mount the panel in.')
  const host = parent.appendChild(parent.ownerDocument.createElement('div'))
  const root = host.attachShadow({ mode: 'open' })
  const sheet = new (parent.ownerDocument.defaultView ?? window).CSSStyleSheet()
  sheet.replaceSync(STYLES)
  root.adoptedStyleSheets = [sheet]
  let state: 'drawn' | 'due' | 'removed' = 'drawn'
  return {
    isRemoved: () => state === 'removed',
    draw() {
      if (state !== 'drawn') return
      state = 'due'
      queueMicrotask(() => {
        if (state === 'removed') return
        state = 'drawn'
        const focused = root.activeElement as HTMLElement | null
        render(content(), root)
        // A row that moves or goes takes the keyboard's place with it.
        if (focused && !root.activeElement)
          (focused.isConnected ? focused : (root.firstElementChild as HTMLElement)).focus({ preventScroll: true })
      })
    },
    remove(stops: Iterable<Unsubscribe>) {
      state = 'removed'
      for (const stop of stops) stop()
      render(null, root)
      host.remove()
    },
  }
}

/** Shows each fact with its provenance and history, and lets a person edit, forget, erase and resolve it. */
export function mountMemoryPanel<S extends Schema>(parent: Element, memory: Memory<S>): Panel {
  const { link } = replicaOf(memory)
  const { draw, remove } = mount(parent, () => h(MemoryPanel, { memory: memory as unknown as Memory, deliveries }))
  const deliveries: Deliveries = new Deliveries(link, draw)
  const stops = [watchKeys(memory, () => true, draw), () => deliveries.stop()]
  draw()
  return { unmount: () => remove(stops) }
}

/** Shows each request with its cached prefix marked, and its cost beside that of memory on top. */
export function mountPromptPanel(parent: Element): PromptPanel {
  let log: readonly Logged[] = []
  const stops = new Map<object, Unsubscribe>()
  const { draw, remove, isRemoved } = mount(parent, () => h(TurnsPanel, { log }))
  // A request repeats facts and messages, so it must not outlive their erasure here.
  const dropErased = () => {
    log = log.map((entry) => (entry.turn?.view.lostRecords ? { ...entry, turn: undefined } : entry))
    draw()
  }
  draw()
  return {
    show(given) {
      const turn = given as unknown as Turn
      if (!turn?.view) fail('invalid_argument', 'Expected a turn: pass what `await thread.prepare(…)` gave.')
      // A turn may finish preparing after the panel has gone.
      if (isRemoved()) return
      const { ledger } = pinOf(turn.view).replica
      const number = (log[log.length - 1]?.number ?? 0) + 1
      log = [
        ...log.slice(1 - MOST_TURNS),
        {
          number,
          turn,
          cost: costOf(
            turn,
            log.map(({ cost }) => cost),
          ),
        },
      ]
      const watch = () => ledger.subscribe(({ removed }) => removed.length && dropErased())
      stops.set(ledger, stops.get(ledger) ?? watch())
      dropErased()
    },
    unmount: () => remove(stops.values()),
  }
}
