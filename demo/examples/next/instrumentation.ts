/** Next calls this once, as its server starts. */
export async function register() {
  if (process.env.NEXT_RUNTIME === 'nodejs') await (await import('./lib/server')).startAssistant()
}
