import { useState, useSyncExternalStore } from 'react'
import { type Home, model, startOver } from '../home.js'
import { Scene, type Story } from '../stories/scene.js'
import { Bench } from './bench.js'
import { StoryStage } from './story-stage.js'

/** Those who ask for less motion get the steps at once, to read in their own time. */
const stepMs = () => (matchMedia('(prefers-reduced-motion)').matches ? 0 : 1500)
const subscribeToNothing = () => () => {}

export function App({ home }: { home: Home }) {
  const [scene, setScene] = useState<Scene>()
  const progress = useSyncExternalStore(scene?.subscribe ?? subscribeToNothing, () => scene?.progress)
  const isAlone = home.devices.length === 1
  const choose = (story: Story | undefined) => {
    scene?.end()
    const next = story && new Scene(story, stepMs())
    setScene(next)
    void next?.play()
  }
  const confirmStartOver = () => {
    if (!confirm('Erase every fact and message, on all devices and on the server?')) return
    scene?.end()
    void startOver(home)
  }
  return (
    <div className={isAlone ? 'page alone' : 'page'}>
      <header className="masthead">
        <a className="brand" href={`/?space=${home.space}`}>
          <img src="/icon.svg" alt="" width={24} height={24} />
          factweave
        </a>
        <h1>One memory, on every device</h1>
        <span className="quiet">
          {model && !scene ? `Model: ${model}` : 'A rule-based stand-in answers, not a model'}
        </span>
        <button type="button" onClick={confirmStartOver}>
          Start over
        </button>
      </header>
      <main>
        {!isAlone && <StoryStage story={scene?.story} progress={progress} choose={choose} />}
        {/* It stays mounted behind a story, to keep its drafts and the requests that it has shown. */}
        <Bench
          seats={Object.fromEntries(home.devices.map((device) => [device.name, device]))}
          requests={home.requests}
          isHome
          isHidden={!!scene}
        />
        {scene && progress && (
          <Bench
            key={scene.space}
            seats={progress.seats}
            requests={scene.requests}
            storyTab={progress.tab}
            isLocked={!progress.outcome && !progress.failure}
          />
        )}
      </main>
    </div>
  )
}
