// Live turns in a thread of their own: any tab asks, races to answer, learns, stops, or erases while a reply is under way.
import { threadOn } from './partial.js'

const THREAD = 'live'
const LEASE_MS = 3000
/** How a reply may be cut off. */
const ENDS = ['stopped', 'erased', 'lease_lost', 'closed', 'connection_failed', 'timeout', 'forbidden']

const textIn = (parts = []) => parts.map(({ text }) => text ?? '').join('')
const saidIn = (thread) => JSON.stringify(thread.messages.map(({ content, stopped }) => [content, stopped]))

/** Streams, perhaps calls a tool, and finishes. It is slow enough for other things to happen meanwhile. */
async function answer(world, tab, offline: boolean) {
  const { api, memory } = tab
  const { time, random, live } = world
  const thread = await api.loadThread(memory, THREAD, { timeoutMs: Number.POSITIVE_INFINITY })
  const reply = await api.startReply(thread, { leaseMs: LEASE_MS, offline })
  if (!reply) return
  const giveUp = (error) => reply.fail().then(() => Promise.reject(error))
  if (random.chance(0.5)) await thread.prepare({ timeoutMs: Number.POSITIVE_INFINITY }).catch(giveUp)
  const question = thread.messages.find(({ id }) => id === thread.live?.question)?.content
  const made = {
    mark: world.unique('answer'),
    question,
    offline,
    tab: tab.name,
  }
  live.replies.push(made)
  world.log(`  ${tab.name} starts ${made.mark} for ${question}`)
  const pause = async () => {
    await time.sleep(random.pick([10, 300, 2500]))
    // A dead process does no more.
    if (tab.memory !== memory) await new Promise(() => {})
  }
  try {
    if (random.chance(0.4)) {
      const id = world.unique('call')
      await reply.append({ role: 'assistant', content: [{ type: 'tool-call', id, name: 'book', input: {} }] })
      await pause()
      await reply.append({ role: 'tool', content: [{ type: 'tool-result', id, output: 'booked' }] })
    }
    reply.write(`${made.mark}.`)
    await pause()
    reply.write(' The end.')
    made.isWritten = !reply.signal.aborted
    await reply.finish()
    made.isFinished = !reply.signal.aborted
  } catch (error) {
    await reply.fail()
    throw error
  } finally {
    live.ends.add(reply.signal.reason?.code ?? 'finished')
    world.log(`  ${made.mark} ends: ${reply.signal.reason?.code ?? made.isFinished}`)
  }
}

function race(world, tab) {
  const offline = world.random.chance(0.15)
  world.background(() =>
    answer(world, tab, offline).catch((error) => ENDS.includes(error.code) || Promise.reject(error)),
  )
}

function stop(world, thread) {
  const read = textIn(thread.live?.parts)
  const receipt = thread.stop()
  if (read) world.background(() => receipt.synced({ timeoutMs: Infinity }).then(() => world.live.stops.push(read)))
}

function erase(world, { api, memory, actor }, thread) {
  const questions = thread.messages.filter(({ role }) => role === 'user').slice(world.random.chance(0.5) ? -1 : 0)
  if (actor === 'agent' || !questions.length) return
  const { receipt } = api.erase(memory, { thread: THREAD, ...(questions.length === 1 && { message: questions[0].id }) })
  const { live } = world
  const underWay = live.replies.filter(
    ({ isFinished, question }) => !isFinished && question === questions.at(-1).content,
  )
  live.wasErased = true
  function isSynced() {
    live.erased.push(...questions.map(({ content }) => ({ mark: content })))
    for (const made of underWay) live.erased.push({ mark: made.mark, made: questions.length === 1 && made })
  }
  world.background(() => receipt.synced({ timeoutMs: Infinity }).then(isSynced))
}

/** The model is slow, and counts each question under a key of its own. */
function learn(world, tab, thread) {
  const { api, memory, actor } = tab
  async function generate({ prompt }) {
    await world.time.sleep(world.random.pick([10, 2500]))
    if (tab.memory !== memory) await new Promise(() => {})
    const asks = [...prompt.matchAll(/^user: "(ask-(\d+).*)"/gm)]
    return { changes: asks.map(([, quote, number]) => ({ action: 'add', key: `learned.${number}`, value: 1, quote })) }
  }
  const options = { generate, maxSource: actor === 'agent' ? 'inferred' : 'stated', timeoutMs: Infinity }
  world.background(() =>
    api.learn(thread, options).catch((error) => ENDS.includes(error.code) || Promise.reject(error)),
  )
}

export async function beLive(world, tab) {
  const { random } = world
  const thread = tab.memory && !tab.api.isRelease && (await threadOn(world, tab, THREAD))
  if (!thread || !tab.memory) return
  if (random.chance(0.3)) learn(world, tab, thread)
  const roll = random()
  if (!thread.live || roll < 0.2) world.log(`  ${tab.name} asks ${thread.ask(world.unique('ask')).content}`)
  else if (roll < 0.45) return world.log(`  ${tab.name} stops`) ?? stop(world, thread)
  else if (roll < 0.6) return world.log(`  ${tab.name} erases`) ?? erase(world, tab, thread)
  else if (thread.live.status === 'failed') thread.retry()
  await world.time.advance(random.pick([0, 100]))
  for (const one of world.tabs) if (one.memory && !one.api.isRelease && random.chance(0.6)) race(world, one)
  await world.time.advance(random.pick([0, 400]))
}

/** With the faults over, a lease runs out and one tab answers what is left. */
export async function finishLive(world) {
  const [first] = world.tabs
  const lapse = () => world.time.advance(2 * LEASE_MS + 5000)
  await lapse()
  for (let answered = 0, lost = 0; answered < 3; ) {
    try {
      await world.time.until(answer(world, first, false))
      answered++
    } catch (error) {
      // The network is still slow at times, and two delays in a row outlast a lease.
      if (error.code !== 'lease_lost' || ++lost > 2) throw error
      await lapse()
    }
  }
}

export async function checkLive(world, mayStayApart: boolean) {
  const { check, live, servers, time } = world
  const tabs = world.tabs.filter(({ api }) => !api.isRelease)
  const threads = []
  for (const tab of tabs) {
    await time.until(tab.memory.sync())
    const thread = await threadOn(world, tab, THREAD)
    while (thread?.hasEarlier) await time.until(thread.loadEarlier({ timeoutMs: Infinity }))
    // A partial device may unload it again while the others are read.
    threads.push({ messages: thread?.messages, live: thread?.live })
  }
  if (mayStayApart) return
  for (const [at, thread] of threads.entries()) {
    check(saidIn(thread) === saidIn(threads[0]), 'convergence', `${tabs[at].name} shows another live thread`)
    check([undefined, 'failed'].includes(thread.live?.status), 'a reply', `${tabs[at].name} still waits`)
  }
  const counted = tabs[0].memory.entries().filter(([key]) => key.startsWith('learned.'))
  if (counted.length) live.ends.add('learned')
  for (const [key, count] of counted) check(count <= 1, 'once', `${key} was learned ${count} times`)
  const stored = (await servers.stored()).text()
  const everyByte = stored + tabs.map(({ disk }) => disk.text()).join()
  if (servers.restores) return
  // A reply that was finished before its holder heard stays, as any does when only its question is erased.
  const outlived = live.erased.find(({ mark, made }) => !made?.isWritten && everyByte.includes(mark))?.mark
  check(!outlived, 'no resurrection', `${outlived} outlived its erasure`)
  // After these, what is said again may be answered again.
  if (live.wasErased || world.prunes.length || world.erasures.some(({ target }) => target === 'space')) return
  const leased = live.replies.filter(({ offline, mark }) => !offline && stored.includes(`${mark}. The end.`))
  const whole = leased.filter(({ isFinished }) => isFinished)
  const twice = whole.find(
    (one, at) => one.question && whole.findIndex(({ question }) => question === one.question) < at,
  )
  // A store with no index keeps leases in each node's memory.
  check(!twice || !world.hasIndex, 'one reply', `${twice?.question} has two replies`)
  for (const { mark } of live.replies.filter(({ isFinished, offline }) => isFinished && !offline))
    check(stored.includes(mark), 'no acknowledged loss', `the finished reply ${mark} is gone`)
  // Where two nodes both grant a lease, the other's reply may have ended the turn before the stop.
  for (const read of world.hasIndex ? live.stops : [])
    check(stored.includes(read), 'stop keeps', `"${read}" was read, and a stop lost it`)
}
