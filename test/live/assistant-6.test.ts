import { createAnthropic } from '@ai-sdk/anthropic'
import { testAssistant } from './assistant-suite.js'

testAssistant(createAnthropic)
