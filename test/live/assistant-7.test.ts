import { createAnthropic } from 'anthropic7'
import { vi } from 'vitest'
import { testAssistant } from './assistant-suite.js'

vi.mock('ai', () => import('ai7'))

testAssistant(createAnthropic)
