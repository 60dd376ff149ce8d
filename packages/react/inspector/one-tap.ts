const DOUBLE_TAP_MS = 500
const SAME_PLACE_PX = 24

/**
 * A capturing click handler that drops the second half of a double tap. The first half moves the next member, row or
 * button under the pointer, and the second would act on that. Not every phone counts taps in `detail`, so it also goes
 * by time and place.
 */
export function oneTapAtATime(): (event: MouseEvent) => void {
  let last: MouseEvent | undefined
  return (event) => {
    const button = (event.target as Element).closest('button')
    // The keyboard's clicks have a `detail` of 0.
    if (!event.detail || !button) return
    const isNear = last && Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < SAME_PLACE_PX
    const isSecond = last && isNear && (event.detail > 1 || event.timeStamp - last.timeStamp < DOUBLE_TAP_MS)
    if (!isSecond) last = event
    else {
      event.preventDefault()
      event.stopPropagation()
    }
  }
}
