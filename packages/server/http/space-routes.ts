import { z } from 'zod'
import { fail, quote } from '../../core/index.js'
import { wasDeletedSince } from './retries.js'
import { type Call, defineRoute } from './route.js'
import { name } from './shapes.js'

const input = z.strictObject({ space: name.describe('The space in the path, again.') })

function check(named: string, { space, grant }: Call): void {
  if (grant && (!grant.admin || grant.readOnly)) fail('forbidden', 'The grant lacks the right "admin".')
  if (named !== space) fail('invalid_argument', `The body names ${quote(named)}, which is not the space in the path.`)
}

export const deleteRoute = defineRoute(
  {
    name: 'delete',
    method: 'POST',
    summary: 'Delete the space for good, and have its devices clear themselves. It is safe to repeat.',
    input,
    output: z.object({ deleted: z.literal(true) }),
    isAdmin: true,
  },
  async ({ space }, call) => {
    check(space, call)
    const { hub, grant } = call
    // A retry finishes its first try's work, but spares a space that has been reopened since.
    const isReopened = (await wasDeletedSince(call)) && !(await hub.lives.isDeleted(space))
    if (!isReopened) {
      await hub.lives.admitDeleter(space, grant)
      await hub.deleteSpace(space)
    }
    return { deleted: true } as const
  },
)

export const reopenRoute = defineRoute(
  {
    name: 'reopen',
    method: 'POST',
    summary: 'Let a deleted space be used again, empty. Its earlier tokens and devices stay out.',
    input,
    output: z.object({ reopened: z.boolean().describe('False if it was not deleted.') }),
    isAdmin: true,
  },
  async ({ space }, call) => {
    check(space, call)
    if (await wasDeletedSince(call)) return { reopened: false }
    await call.hub.lives.admitReopener(space, call.grant)
    return { reopened: await call.hub.reopenSpace(space) }
  },
)
