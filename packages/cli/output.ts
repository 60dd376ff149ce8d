/** Standard output carries the result and nothing else, so that it can be piped. */
export function print(text: string): void {
  process.stdout.write(text.endsWith('\n') ? text : `${text}\n`)
}

/** Prints `data` as JSON under `--json`, and otherwise as `describe` words it. */
export function printData<T>(options: { json?: boolean | undefined }, data: T, describe: (data: T) => string): void {
  print(options.json ? JSON.stringify(data, null, 2) : describe(data))
}

/** Progress, warnings and errors go to standard error. */
export function notify(text: string): void {
  process.stderr.write(`${text}\n`)
}

/** Escapes control characters, so that stored text can neither drive the terminal nor pose as another line. */
export function inert(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

/** Aligned columns of inert cells. */
export function table(rows: readonly (readonly (string | number)[])[]): string {
  const cells = rows.map((row) => row.map((cell) => inert(String(cell))))
  const widths: number[] = []
  for (const row of cells)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length)
  const lineOf = (row: string[]) => row.map((cell, column) => cell.padEnd(Math.min(widths[column] ?? 0, 48))).join('  ')
  return cells.map((row) => lineOf(row).trimEnd()).join('\n')
}
