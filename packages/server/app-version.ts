import { fail } from '../core/index.js'
import { isWhole, UPGRADE } from '../protocol/index.js'

export const APP_VERSION_HEADER = 'factweave-app-version'

export function checkMinAppVersion(least: unknown = 0): number {
  return isWhole(least) ? least : fail('invalid_argument', `minAppVersion is ${least}; give a whole number.`)
}

/** From a header or a URL. A caller that names none counts as 0. */
export function parseAppVersion(text: string | string[] | null | undefined): number {
  if (!/^\d{1,15}$/.test(String(text ?? 0))) fail('invalid_argument', 'An app version is a whole number.')
  return Number(text ?? 0)
}

export function requireAppVersion(least: number, version = 0): void {
  if (version < least)
    fail('upgrade_required', `${UPGRADE} It is version ${version}, and the server needs ${least} or later.`)
}
