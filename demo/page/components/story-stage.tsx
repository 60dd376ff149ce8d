import { useRef } from 'react'
import { STORIES } from '../stories/all.js'
import type { Side } from '../stories/outcome.js'
import type { Progress, Story } from '../stories/scene.js'

interface Props {
  story: Story | undefined
  progress: Progress | undefined
  /** With no story, back to the user's own chat. */
  choose(story: Story | undefined): void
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

function Playing({ story, progress, replay }: { story: Story; progress: Progress; replay(): void }) {
  const { begun, outcome, failure } = progress
  const isPlaying = !outcome && !failure
  return (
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
        {isPlaying && <p className="waiting now">{story.steps[begun - 1] ?? 'Connecting…'}</p>}
        {!isPlaying && !outcome?.length && (
          <div className="waiting">
            <p>
              {failure
                ? `The story stopped. ${failure}`
                : 'The outcome is no longer shown, as something has been erased.'}
            </p>
            <button type="button" className="primary" onClick={replay}>
              Play it again
            </button>
          </div>
        )}
      </div>
    </div>
  )
}

export function StoryStage({ story, progress, choose }: Props) {
  const choices = useRef<HTMLDivElement>(null)
  const start = (chosen: Story) => {
    // The button is about to go, and the keyboard's place would go with it.
    const choice = choices.current?.children[STORIES.indexOf(chosen) + 1] as HTMLElement
    choice.focus({ preventScroll: true })
    choose(chosen)
  }
  return (
    <section className="card stories" aria-label="Stories">
      <div className="choices" ref={choices}>
        {[undefined, ...STORIES].map((one, index) => (
          <button type="button" key={index} aria-current={one === story} onClick={() => choose(one)}>
            {one?.title ?? 'Your chat'}
          </button>
        ))}
      </div>
      {story && progress ? (
        <Playing story={story} progress={progress} replay={() => start(story)} />
      ) : (
        <div className="welcome">
          <p>
            You talk to one assistant from a phone and a browser. Chat below and take them offline, or play a story, in
            a space of its own.
          </p>
          <button type="button" className="primary" onClick={() => start(STORIES[0])}>
            Play the first story
          </button>
        </div>
      )}
    </section>
  )
}
