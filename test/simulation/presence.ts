const MARK = 'only-for-now'

/** Each state says who truly set it. */
function setState(world, tab) {
  tab.presenceState = { by: tab.actor, mark: world.unique(MARK) }
  tab.presence.set(tab.presenceState)
}

export function attend(world, tab) {
  tab.presence = tab.api.presence(tab.memory)
  tab.presence.subscribe((peers) => {
    for (const { actor, state } of peers) {
      // Without auth a tab names itself, if it has a name.
      const isTrue = !state || actor === state.by || (!world.hasAuth && actor === undefined)
      world.check(isTrue && actor !== 'impostor', 'true actor', `${tab.name} sees ${state?.by} as ${actor}`)
    }
  })
  setState(world, tab)
}

/** Sets a burst of states. Under auth, the tab may also claim another name. */
export function beSeen(world, tab) {
  if (tab.api.isRelease || !tab.memory) return
  if (world.hasAuth && world.random.chance(0.5)) {
    const { provider } = tab.api.linkOf(tab.memory).server.connection.options.transport
    provider.awareness.setLocalStateField('actor', 'impostor')
  }
  for (let count = world.random.int(3); count >= 0; count--) setState(world, tab)
}

/** With the faults over, each tab comes to see just the others, in their last states. */
export async function checkPresence(world) {
  const tabs = world.tabs.filter(({ api }) => !api.isRelease)
  const marksOf = (states) => states.map((state) => state?.mark).sort()
  const seenBy = (tab) => marksOf(tab.presence.peers.map(({ state }) => state)).join()
  const dueTo = (tab) => marksOf(tabs.filter((other) => other !== tab).map(({ presenceState }) => presenceState)).join()
  // Longer than a dead socket and a dead node, one after the other, take to be given up.
  await world.time.advance(70_000, () => tabs.every((tab) => seenBy(tab) === dueTo(tab)))
  for (const tab of tabs)
    world.check(seenBy(tab) === dueTo(tab), 'presence', `${tab.name} sees ${seenBy(tab)}, and not ${dueTo(tab)}`)
  const everyByte = (await world.servers.stored()).text() + world.tabs.map(({ disk }) => disk.text()).join()
  world.check(!everyByte.includes(MARK), 'presence', 'a presence state was stored')
}
