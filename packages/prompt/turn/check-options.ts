import { checkObject, checkSpelling, fail } from '../../core/index.js'
import type { PrepareOptions } from '../types.js'

export function checkWindow(contextWindow: number | undefined): void {
  if (contextWindow !== undefined && !(contextWindow > 0))
    fail('invalid_argument', 'contextWindow must be a number of tokens above 0.')
}

export function checkPrepareOptions(options: PrepareOptions): void {
  const { instructions = '', contextWindow } = checkObject(options, "prepare's options, such as { instructions },")
  checkSpelling(options, [
    'instructions',
    'tools',
    'messages',
    'after',
    'tokenBudget',
    'countTokens',
    'contextWindow',
    'summarize',
    'filter',
    'sections',
    'recall',
    'recallBudget',
    'dates',
    'timeoutMs',
  ])
  if ('system' in options) fail('invalid_argument', 'prepare has no option `system`. Give that text as `instructions`.')
  if (typeof instructions !== 'string') fail('invalid_argument', 'instructions must be a string.')
  checkWindow(contextWindow)
  if (options.summarize && contextWindow === undefined) fail('invalid_argument', 'summarize needs a contextWindow.')
  for (const name of ['filter', 'recall', 'summarize'] as const)
    if (options[name] && typeof options[name] !== 'function') fail('invalid_argument', `${name} must be a function.`)
}
