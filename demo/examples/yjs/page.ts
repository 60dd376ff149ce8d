import { defineSchema, fact, openMemory, set } from 'factweave'
import { openThread, render, toOpenAI } from 'factweave/prompt'
import { bindDoc } from 'factweave/yjs'
import { fetchUpdates, IndexeddbPersistence, storeState } from 'y-indexeddb'
import { WebsocketProvider } from 'y-websocket'
import * as Y from 'yjs'
import { z } from 'zod'

const element = <T extends HTMLElement>(id: string) => document.getElementById(id) as T
const device = new URLSearchParams(location.search).get('device') ?? 'laptop'

// The stack that any Yjs app has. Each device of this example gets a database of its own.
const doc = new Y.Doc()
const persistence = new IndexeddbPersistence(`example-${device}`, doc)
const provider = new WebsocketProvider(`ws://${location.host}`, 'u1', doc, { connect: false })

// A memory with no url and no storage: the doc carries it.
const memory = await openMemory({
  schema: defineSchema({ city: fact(z.string()), todos: set(z.string()) }),
  space: 'u1',
  source: 'stated',
  actor: device,
  onError: ({ code, message }) => element('errors').append(`${code}: ${message}\n`),
})

bindDoc(memory, doc, {
  // y-indexeddb keeps what was erased until it compacts.
  async onErased(mark) {
    await persistence.whenSynced
    if ((await persistence.get('erased')) === mark) return
    await storeState(persistence)
    await fetchUpdates(persistence) // storeState resolves before its rewrite ends, and this waits for it
    await persistence.set('erased', mark)
  },
})
await persistence.whenSynced

// The rest is the page.
const thread = openThread(memory, 'chat')
const text = element<HTMLInputElement>('text')
const online = element<HTMLInputElement>('online')

function onClick(id: string, act: (text: string) => unknown, needsText = true): void {
  element(id).addEventListener('click', () => {
    if (needsText && !text.reportValidity()) return
    act(text.value)
    text.value = ''
  })
}
onClick('state', (city) => memory.set('city', city))
onClick('guess', (city) => memory.set('city', city, { source: 'inferred' }))
onClick('todo', (todo) => memory.add('todos', todo))
onClick('say', (content) => thread.append({ role: 'user', content }))
onClick('erase', () => memory.erase('city'), false)
onClick('prepare', showPrompt, false)

async function showPrompt(): Promise<void> {
  element('prompt').textContent = thread.messages.length
    ? JSON.stringify(toOpenAI(await thread.prepare({ instructions: 'You are a concierge.' })).messages, null, 2)
    : 'Send a message first.'
}

function show(): void {
  element('memory').textContent = render(memory.pin()).text
  element('thread').textContent = thread.messages.map(({ content }) => content).join('\n')
}
memory.subscribe(show)
thread.subscribe(show)
show()

function connect(): void {
  sessionStorage.setItem(device, online.checked ? 'online' : 'offline')
  if (online.checked) provider.connect()
  else provider.disconnect()
}
provider.on('status', ({ status }) => element('status').replaceChildren(status))
online.checked = sessionStorage.getItem(device) !== 'offline'
online.addEventListener('change', connect)
connect()

element('device').textContent = device
element<HTMLFieldSetElement>('controls').disabled = false
