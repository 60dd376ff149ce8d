import { gcmsiv } from '@noble/ciphers/aes.js'
import { randomBytes } from '@noble/ciphers/utils.js'
import { decodeUtf8, encodeUtf8 } from 'lib0/string'
import { fromBase64, toBase64 } from '../../core/index.js'

/** AES-GCM-SIV stays safe under one nonce, and gives away only that two texts are equal. So equal lines are stored once. */
const NONCE = new Uint8Array(12)

/** Seals what a journal holds of private context, under a key that the server gives to no device. */
export class Cipher {
  private readonly key: Uint8Array

  /** Without a secret, nothing but this object can read what it seals. */
  constructor(secret?: string) {
    this.key = secret === undefined ? randomBytes(32) : fromBase64(secret)
  }

  seal(value: unknown): string {
    return toBase64(gcmsiv(this.key, NONCE).encrypt(encodeUtf8(JSON.stringify(value))))
  }

  /** Undefined for what was sealed under another key, or has been altered. */
  open(sealed: string): unknown {
    try {
      return JSON.parse(decodeUtf8(gcmsiv(this.key, NONCE).decrypt(fromBase64(sealed))))
    } catch {
      return undefined
    }
  }
}
