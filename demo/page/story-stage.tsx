import { FactweaveError } from 'factweave'
import { useRef, useState } from 'react'
import { guess } from './stories/guess.js'
import { handoffStory } from './stories/handoff.js'
import { longChat } from './stories/long-chat.js'
import { offlineMerge } from './stories/offline-merge.js'
import { staleTab } from './stories/stale-tab.js'
import { meet, type Scene, type Side, type Story } from './stories/story.js'

const STORIES = [staleTab, guess, offlineMerge, handoffStory, longChat]
const STEP_MS = 1700

interface Progress {
  readonly story: Story
  /** How many steps have begun. */
  readonly begun: number
  readonly outcome?: readonly Side[]
  readonly failure?: string
}

/** Those who ask for less motion get the steps at once, to read in their own time. */
const pause = () =>
  new Promise((resolve) => setTimeout(resolve, matchMedia('(prefers-reduced-motion)').matches ? 10 : STEP_MS))

async function play(story: Story, cast: Omit<Scene, 'next'>, report: (progress: Progress) => void): Promise<void> {
  let begun = 0
  const next = async () => {
    if (begun) await pause()
    report({ story, begun: ++begun })
  }
  report({ story, begun })
  try {
    cast.show('phone')
    await meet(cast.phone, cast.browser)
    const outcome = await story.play({ ...cast, next })
    report({ story, begun, outcome })
  } catch (error) {
    const isUnreachable = error instanceof FactweaveError && error.code === 'timeout'
    report({
      story,
      begun,
      failure: isUnreachable ? 'It needs the server. Is npm start still running?' : (error as Error).message,
    })
    for (const device of [cast.phone, cast.browser]) device.setOnline(true)
  }
}

function Outcome({ title, how, findings }: Side) {
  return (
    <section className={findings.some(({ flaw }) => flaw) ? 'side flawed' : 'side'} aria-label={title}>
      <h2>{title}</h2>
      <dl>
        {findings.map(({ label, value, flaw }) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>
              {value} {flaw && <mark>{flaw}</mark>}
            </dd>
          </div>
        ))}
      </dl>
      {how && <p className="quiet">{how}</p>}
    </section>
  )
}

export function StoryStage(cast: Omit<Scene, 'next'>) {
  const [progress, setProgress] = useState<Progress>()
  const { story = staleTab, begun = 0, outcome, failure } = progress ?? {}
  const isPlaying = !!progress && !outcome && !failure
  const start = (chosen: Story) => isPlaying || play(chosen, cast, setProgress)
  const current = useRef<HTMLButtonElement>(null)
  const startCurrent = () => {
    // The button is about to go, and the keyboard's place would go with it.
    current.current?.focus({ preventScroll: true })
    start(story)
  }
  return (
    <>
      <div className="pitch">
        <h1>One memory, on every device</h1>
        <p className="quiet">
          You talk to one assistant from a phone and a browser, while an agent works on the server. Play a story to see
          what usually goes wrong, or chat below and flip the switches.
        </p>
      </div>
      <section className="card stories" aria-label="Stories">
        <div className="choices">
          {STORIES.map((one) => (
            <button
              type="button"
              key={one.title}
              ref={one === story ? current : undefined}
              aria-current={one === story}
              aria-disabled={isPlaying}
              onClick={() => start(one)}
            >
              <b>{one.title}</b>
              <span className="quiet">{one.question}</span>
            </button>
          ))}
        </div>
        <div className="stage">
          <ol>
            {story.steps.map((step, index) => (
              <li
                key={step}
                className={index < begun ? 'begun' : ''}
                aria-current={isPlaying && index === begun - 1 && 'step'}
              >
                {step}
              </li>
            ))}
          </ol>
          <div className="outcome" aria-live="polite">
            {outcome?.map((side) => (
              <Outcome key={side.title} {...side} />
            ))}
            {!outcome && (
              <div className="waiting">
                {isPlaying ? (
                  <p className="now">{story.steps[begun - 1] ?? 'Connecting…'}</p>
                ) : (
                  <>
                    <p>
                      {failure ? `The story stopped. ${failure}` : 'Will the assistant still know about the allergy?'}
                    </p>
                    <button type="button" className="primary" onClick={startCurrent}>
                      {failure ? 'Try again' : 'Play this story'}
                    </button>
                  </>
                )}
              </div>
            )}
          </div>
        </div>
      </section>
    </>
  )
}
