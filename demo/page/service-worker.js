// The network first, so that a new build shows at once; the last copy when there is none.
const CACHE = 'factweave-demo-1'
const FILES = ['/', '/main.js', '/main.css', '/icon.svg']
const PATIENCE_MS = 5000

async function load(path) {
  const cache = await caches.open(CACHE)
  try {
    const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) })
    // A full disk must not keep the page from loading.
    if (response.ok) await cache.put(path, response.clone()).catch(() => {})
    return response
  } catch {
    return (await cache.match(path)) ?? Response.error()
  }
}

self.addEventListener('install', (event) => {
  event.waitUntil(Promise.all(FILES.map(load)).then(() => self.skipWaiting()))
})

self.addEventListener('activate', (event) => event.waitUntil(self.clients.claim()))

self.addEventListener('fetch', (event) => {
  const { pathname } = new URL(event.request.url)
  if (event.request.method === 'GET' && FILES.includes(pathname)) event.respondWith(load(pathname))
})
