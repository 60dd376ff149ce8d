import { useMemories } from '@/lib/client'

export function Memories() {
  const { memories, erase } = useMemories()
  return (
    <main className="memories">
      <h1>Memory</h1>
      <p className="hint">
        What the assistant has noted about you. Erasing a memory removes it from all your devices. What you said in a
        conversation stays there, where the assistant can still find it.
      </p>
      {memories?.length === 0 && <p>Nothing is remembered yet.</p>}
      <ul>
        {memories?.map((text) => (
          <li key={text}>
            <span>{text}</span>
            <button type="button" aria-label={`Erase: ${text}`} onClick={() => erase(text)}>
              Erase
            </button>
          </li>
        ))}
      </ul>
    </main>
  )
}
