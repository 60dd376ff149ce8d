// Makes an app in the given folder, where factweave is already installed, and bundles it as React Native would.
import { cpSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import Metro from 'metro'
import { getDefaultConfig, mergeConfig } from 'metro-config'

const app = process.argv[2]
const here = fileURLToPath(new URL('.', import.meta.url))
const root = join(here, '../..')
const { resolve } = createRequire(import.meta.url)
const install = (name, from) =>
  cpSync(join(from, 'node_modules', name), join(app, 'node_modules', name), { recursive: true })

for (const name of ['zod', 'diff', 'stemmer', '@orama/stemmers', '@noble/ciphers']) install(name, root)
for (const name of ['@babel/runtime', 'metro-runtime', 'abort-controller', 'event-target-shim']) install(name, here)
for (const file of ['scenario.js', 'hermes-main.js', 'hermes-host.js']) cpSync(join(here, file), join(app, file))
writeFileSync(join(app, 'package.json'), '{ "name": "app" }')
// zod 4 needs this plugin, which Expo's preset has and React Native's lacks.
const babel = {
  presets: [resolve('@react-native/babel-preset')],
  plugins: [resolve('@babel/plugin-transform-export-namespace-from')],
}
writeFileSync(join(app, '.babelrc'), JSON.stringify(babel))

// The settings of @react-native/metro-config, which itself needs all of React Native installed.
const config = mergeConfig(await getDefaultConfig(app), {
  projectRoot: app,
  watchFolders: [app, join(here, 'node_modules/metro-runtime')],
  resolver: {
    resolverMainFields: ['react-native', 'browser', 'main'],
    unstable_conditionNames: ['react-native'],
    useWatchman: false,
  },
  transformer: { babelTransformerPath: resolve('@react-native/metro-babel-transformer') },
  maxWorkers: 1,
  reporter: { update() {} },
})
const { code } = await Metro.runBuild(config, { entry: 'hermes-main.js', platform: 'android', minify: false })
writeFileSync(join(app, 'bundle.js'), code)
