export { type Monitor, type MonitorOptions, startMonitor } from './monitor.js'
