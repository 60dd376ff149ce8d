/** Two 32-bit lanes of a multiplicative hash. It finds equal text quickly, and is no defence against a forger. */
export function digest(text: string): string {
  let low = 0x811c9dc5
  let high = 0x9e3779b9
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index)
    low = Math.imul(low ^ unit, 0x01000193)
    high = Math.imul(high ^ unit, 0x5bd1e995)
    high ^= high >>> 15
  }
  return (high >>> 0).toString(36) + (low >>> 0).toString(36)
}
