import { isObject } from '../../core/index.js'

/** As the SDK would send it: a date is its text, NaN is null, a big integer is text, and a cycle is cut. */
export function asJson(value: unknown): unknown {
  if (typeof value === 'string') return value
  const parents: unknown[] = []
  const text = JSON.stringify(value, function (this: unknown, _, node) {
    if (typeof node === 'bigint') return String(node)
    if (!isObject(node) && !Array.isArray(node)) return node
    parents.length = parents.indexOf(this) + 1
    if (parents.includes(node)) return '[Circular]'
    parents.push(node)
    return node
  })
  return JSON.parse(text ?? 'null')
}
