// One server in a process of its own. It sends its port, and then its usage whenever it is asked.
const [name, dir, secret, databaseUrl] = process.argv.slice(2)

async function factweave() {
  const { createServer, postgresStore } = await import('factweave/server')
  const server = await createServer({
    ...(databaseUrl ? { store: postgresStore(databaseUrl) } : { data: dir }),
    auth: { secret },
  })
  return new URL(await server.listen({ port: 0 })).port
}

const start = name === 'factweave' ? factweave : (await import('../peers/servers.mjs')).servers[name]
process.send(await start(dir))
process.on('message', () => {
  const { user, system } = process.cpuUsage()
  process.send({ cpuMicros: user + system, rss: process.memoryUsage.rss() })
})
process.on('disconnect', () => process.exit())
