/** @jsxImportSource preact */
import type { ComponentChildren } from 'preact'
import { useState } from 'preact/hooks'

interface Props<Item> {
  class?: string
  items: readonly Item[]
  /** How many show at first. Each press of the button doubles what shows. */
  first: number
  children(item: Item, index: number): ComponentChildren
}

export function Paged<Item>({ class: name, items, first, children }: Props<Item>) {
  const [count, setCount] = useState(first)
  const rest = items.length - count
  return (
    <ul class={name}>
      {items.slice(0, count).map(children)}
      {rest > 0 && (
        <li class="more" key="more">
          <button type="button" onClick={() => setCount(count * 2)}>
            {rest > count ? `Show ${count.toLocaleString()} of ${rest.toLocaleString()} more` : `Show ${rest} more`}
          </button>
        </li>
      )}
    </ul>
  )
}
