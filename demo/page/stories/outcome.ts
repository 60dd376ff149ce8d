/** One line of an outcome, read back from where the story wrote. */
export interface Finding {
  readonly label: string
  readonly value: string
  /** What is wrong with it, if anything. */
  readonly flaw?: string | false
}

export interface Side {
  readonly title: string
  /** How this side works, in a line. */
  readonly how?: string
  readonly findings: readonly Finding[]
}
