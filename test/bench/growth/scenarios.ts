import { erasure, markers } from './erasure.js'
import { devices, facts } from './facts.js'
import { claims, members } from './keys.js'
import { notes } from './notes.js'
import { compacted, messages, threads } from './threads.js'

export const scenarios = { facts, devices, messages, compacted, threads, claims, members, notes, erasure, markers }
