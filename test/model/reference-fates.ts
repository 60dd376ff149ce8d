// What should become of each write, given all that people did and when they truly did it. It is written from the
// manual, and shares no code with packages/.

/** Two acts this far apart are in order beyond doubt: it is more than two of the slowest simulated round trips. */
export const DOUBT_MS = 15_000

/** What an erasure can name to reach the write. */
function namesOf({ key, thread, message }) {
  return ['space', key && `key ${key}`, thread && `thread ${thread}`, message && `message ${thread}/${message}`]
}

const reaches = (erasure, write) => namesOf(write).includes(erasure.target)

/** A memory that hears its erasure refused gives back its own unsent writes. One that was refused too has only a copy. */
const isGivenBack = (erasure, write) =>
  erasure.memory === write.memory && erasure.isHeardRefused && !write.wasRefused && !write.isForbidden

/** A refused or lost erasure can only have taken what the server did not yet hold, from its own actor's devices. */
const isUndone = (erasure, write) =>
  !erasure.stands && (erasure.isApartFrom(write) || write.safeFrom < erasure.turn || isGivenBack(erasure, write))

function underOne(erasure, write) {
  if (!reaches(erasure, write) || isUndone(erasure, write)) return 'stays'
  if (write.turn < erasure.turn) return erasure.stands ? 'goes' : 'may go'
  if (write.knew.has(erasure.stands ?? erasure.id)) return 'stays'
  // It was retried as a guess, perhaps only after its writer had seen the erasure.
  if (write.isForbidden) return 'in doubt'
  if (write.isGuess) return erasure.stands ? 'is told' : 'in doubt'
  if (write.answers && reaches(erasure, write.answers)) {
    const ofQuestion = underOne(erasure, write.answers)
    return ofQuestion === 'goes' && write.isFromRelease ? 'may go' : ofQuestion
  }
  return write.at - erasure.knownBy > DOUBT_MS && !write.isFromRelease ? 'stays' : 'in doubt'
}

export const isUnseenBy = (write) => (erasure) => reaches(erasure, write) && !write.knew.has(erasure.stands)

/** The strongest comes first. */
const FATES = ['goes', 'may go', 'is told', 'in doubt', 'stays']

/**
 * - `goes`: it was said before an erasure, and no trace may remain.
 * - `may go`: an erasure that came later did not stand, but may have taken it first.
 * - `is told`: a guess whose writer had not seen an earlier erasure. It goes, and its writer hears of it.
 * - `in doubt`: either it stays, or its writer hears that it went.
 * - `stays`: it shows, once.
 */
export function fateOf(write, erasures) {
  const fates = erasures.map((erasure) => underOne(erasure, write))
  // A reply is not saved from an erasure once its question is gone.
  if (write.answers && erasures.some(isUnseenBy(write)) && fateOf(write.answers, erasures) !== 'stays')
    fates.push('may go')
  return FATES.find((fate) => fates.includes(fate)) ?? 'stays'
}

/** A reply is dated by its question. Once a prune has taken that, the order of an erasure that it had not seen is in doubt. */
export const isUndatedByPrune = (write, erasures, prunes, shown) =>
  !!write.answers &&
  !shown.includes(write.answers) &&
  prunes.some(({ held }) => held.has(write.answers)) &&
  erasures.some(isUnseenBy(write))

/** A value is not saved from an erasure once it has been replaced. */
export function mayLeaveHistory(write, writes, erasures) {
  const isReplaced = write.isReplaceable && writes.some(({ key, turn }) => key === write.key && turn > write.turn)
  return isReplaced && erasures.some(isUnseenBy(write))
}

/** A prune takes a thread whole or not at all: whoever went on with it keeps all that they could see. */
export function mayBePruned(write, prunes, shown) {
  const isTaken = prunes.some(({ held }) => held.has(write))
  if (!write.thread) return isTaken && write.isReplaceable
  return isTaken && !shown.some((later) => later.resumes?.has(write) && !later.isFromRelease && !later.wasRefused)
}

/** The thread shows a reply after its question, whatever else was said meanwhile, unless it got in without it. */
export function misplacedIn(shown) {
  const gotInAlone = ({ answers, wasRefused, hasTravelled }) => answers.wasRefused && (!wasRefused || hasTravelled)
  return shown.find((write, index) => shown.indexOf(write.answers) > index && !gotInAlone(write))
}
