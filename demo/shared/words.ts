export const listed = (items: readonly string[]): string => new Intl.ListFormat('en').format(items)

export const factText = (value: unknown): string =>
  Array.isArray(value) ? value.join(', ') : typeof value === 'number' ? value.toLocaleString('en') : String(value ?? '')

export const wordsIn = (text: string): string[] => text.match(/\S+/g) ?? []
