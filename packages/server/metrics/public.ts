export type { Logger } from './logs.js'
export type { MetricsOptions } from './monitor.js'
