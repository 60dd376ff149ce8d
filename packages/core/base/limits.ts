/** Every replica enforces these, so no device can write what another must reject. */
export const limits = {
  /** UTF-16 code units in a key, a scope or any other name. */
  nameLength: 1024,
  /** Levels of arrays and objects in a value. */
  depth: 64,
  /** UTF-8 bytes of one record: its value and its provenance. */
  recordBytes: 1024 * 1024,
  /** UTF-8 bytes of one commit, with the framing of its records. */
  commitBytes: 16 * 1024 * 1024,
  /** Records by one writer. */
  clock: 2 ** 32,
} as const
