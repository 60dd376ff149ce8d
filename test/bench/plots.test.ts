import { spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { tempDir } from '../support/temp-dir.js'
import { chartOf } from './plots-chart.mjs'

const rate = { work: 'updates a second', values: { factweave: 100, relay: 400, ws: 50 }, peer: 'ws', ratio: 2 }
const wordsIn = (svg) => /<desc[^>]*>(.*)<\/desc>/s.exec(svg)[1].split('\n')
const widthsIn = (svg) => [...svg.matchAll(/<rect x.*?width="(\d+)"/g)].map(([, width]) => Number(width))

test('bars are to scale from zero, and the smallest still shows', () => {
  const svg = chartOf([{ work: 'ms', values: { a: 1000, b: 500, c: 0.1, d: 0, absent: null } }])
  const [longest, ...others] = widthsIn(svg)
  expect(others).toEqual([longest / 2, 1, 0])
})

test('a screen reader gets every figure, and which way is better', () => {
  const latency = { work: 'visible on a second client, ms', values: { factweave: 0.5 }, ratio: null }
  const again = { ...rate, work: 'the same, against the relay', peer: 'relay', ratio: 0.25 }
  expect(wordsIn(chartOf([rate, again, latency]))).toEqual([
    'updates a second (more is better · 2 × ws · 0.25 × relay): factweave = 100; relay = 400; ws = 50.',
    'visible on a second client, ms (less is better): factweave = 0.5.',
  ])
})

test('each panel stands alone, and variants of one work share a scale', () => {
  const works = [
    '1,000 overwrites, kB',
    'the same, load in ms',
    'updates a second, nodes: 1',
    'updates a second, nodes: 2',
  ]
  expect(wordsIn(chartOf(works.map((work, index) => ({ work, values: { factweave: index } }))))).toEqual([
    '1,000 overwrites, kB (less is better): factweave = 0.',
    '1,000 overwrites, load in ms (less is better): factweave = 1.',
    'updates a second (more is better): nodes: 1 = 2; nodes: 2 = 3.',
  ])
})

test('text stays text', () => {
  expect(chartOf([{ work: '<b>', values: { '<b>': 1 }, peer: '<b>', ratio: 1 }], '<b>')).not.toContain('<b>')
})

test.each([{}, [], [null], [{ work: 'ms', values: { a: '1' } }]].map((rows) => [rows]))('%j is refused', (rows) => {
  expect(() => chartOf(rows)).toThrow(/list of rows|Row 1/)
})

test("the command finds the rows among npm's lines", () => {
  const [input, output] = ['in.json', 'out.svg'].map((name) => join(tempDir(), name))
  writeFileSync(input, `> factweave bench\n\n${JSON.stringify([rate])}\n`)
  spawnSync(process.execPath, [fileURLToPath(new URL('plots.mjs', import.meta.url)), input, output])
  expect(readFileSync(output, 'utf8')).toBe(chartOf([rate]))
})
