/** @jsxImportSource preact */
import type { ComponentChildren } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { erase, history, type Memory } from '../../core/index.js'
import { applyEdit } from './edits.js'
import { counted, valueText } from './words.js'

interface FormProps {
  memory: Memory
  name: string
  /** Runs a write, and closes the form unless it throws. */
  attempt(write: () => unknown): void
  cancel(): void
}

function useFirstFocus<T extends HTMLElement>() {
  const ref = useRef<T>(null)
  useLayoutEffect(() => ref.current?.focus(), [])
  return ref
}

function Form({ submit, cancel, children }: { submit(): void; cancel(): void; children: ComponentChildren }) {
  const onSubmit = (event: Event) => {
    event.preventDefault()
    submit()
  }
  return (
    <form class="form" onSubmit={onSubmit} onKeyDown={({ key }) => key === 'Escape' && cancel()}>
      {children}
    </form>
  )
}

export const isCollection = (kind: string | undefined): boolean => kind === 'set' || kind === 'list'

export function EditForm({ memory, name, attempt, cancel }: FormProps) {
  // An edit answers what was on screen when it began, whatever syncs in while it is typed.
  const [view] = useState(() => memory.pin())
  const kind = memory.schema.declarationOf(name)?.kind
  const [text, setText] = useState(isCollection(kind) ? '' : valueText(view.get(name) ?? ''))
  const [hasLines] = useState(kind === 'text' || text.includes('\n'))
  const field = {
    ref: useFirstFocus<HTMLInputElement & HTMLTextAreaElement>(),
    value: text,
    required: kind !== 'text',
    'aria-label': `${isCollection(kind) ? 'Add to' : 'New value of'} ${name}`,
    onInput: (event: Event) => setText((event.target as HTMLInputElement).value),
  }
  return (
    <Form cancel={cancel} submit={() => attempt(() => applyEdit(memory, name, text, view))}>
      {hasLines ? <textarea rows={6} {...field} /> : <input type="text" {...field} />}
      <button type="submit" class="primary">
        Save
      </button>
      <button type="button" onClick={cancel}>
        Cancel
      </button>
    </Form>
  )
}

export function EraseForm({ memory, name, attempt, cancel }: FormProps) {
  const [citedMessages, setCitedMessages] = useState(true)
  const { records, partial } = erase(memory, { key: name }, { dryRun: true, citedMessages: true })
  const { claim = 0, message = 0 } = records
  const mayCiteMore = partial && history(memory, name).some(({ evidence }) => evidence?.messages?.length)
  return (
    <Form cancel={cancel} submit={() => attempt(() => erase(memory, { key: name }, { citedMessages }))}>
      <p>Delete {counted(claim, 'claim')} from every device and from history? This cannot be undone.</p>
      {(message > 0 || mayCiteMore) && (
        <label>
          <input type="checkbox" checked={citedMessages} onChange={() => setCitedMessages(!citedMessages)} />
          Also the {partial ? 'messages' : counted(message, 'message')} that it came from. Other mentions stay.
        </label>
      )}
      <button type="submit" class="danger">
        Erase for good
      </button>
      <button type="button" ref={useFirstFocus<HTMLButtonElement>()} onClick={cancel}>
        Cancel
      </button>
    </Form>
  )
}
