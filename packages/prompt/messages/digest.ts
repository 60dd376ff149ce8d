export type DigestState = readonly [low: number, high: number]

/** Two 32-bit lanes of a multiplicative hash. It finds equal text quickly, and is no defence against a forger. */
export class Digest {
  private low: number
  private high: number

  constructor([low, high]: DigestState = [0x811c9dc5 | 0, 0x9e3779b9 | 0]) {
    this.low = low
    this.high = high
  }

  /** From this, another digest can go on. */
  get state(): DigestState {
    return [this.low, this.high]
  }

  add(text: string): this {
    let { low, high } = this
    for (let index = 0; index < text.length; index++) {
      const unit = text.charCodeAt(index)
      low = Math.imul(low ^ unit, 0x01000193)
      high = Math.imul(high ^ unit, 0x5bd1e995)
      high ^= high >>> 15
    }
    this.low = low
    this.high = high
    return this
  }

  get text(): string {
    return (this.high >>> 0).toString(36) + (this.low >>> 0).toString(36)
  }
}

export const digest = (text: string): string => new Digest().add(text).text
