import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import ts from 'typescript'

/** The `.d.ts` file of each entry point, by the name that users import. */
function entryPoints(root: string): Map<string, string> {
  const { name, exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
  return new Map(
    Object.entries(exports)
      .filter(([path]) => path !== './package.json')
      .map(([path, target]) => [name + path.slice(1), join(root, target.types ?? target.replace(/\.js$/, '.d.ts'))]),
  )
}

const normal = (path: string) => path.replaceAll('\\', '/')

/** Compiles the declarations as the build does, but in memory, so that a stale `dist` cannot pass for the source. */
export function compileDeclarations(root: string) {
  const config = ts.getParsedCommandLineOfConfigFile(
    join(root, 'packages/tsconfig.build.json'),
    { emitDeclarationOnly: true, noCheck: true },
    {
      ...ts.sys,
      onUnRecoverableConfigFileDiagnostic({ messageText }) {
        throw new Error(ts.flattenDiagnosticMessageText(messageText, '\n'))
      },
    },
  )
  const { options } = config
  const entries = entryPoints(root)
  const sourceOf = (file: string) =>
    config.fileNames.find((source) => normal(file).replace(options.outDir, options.rootDir) === declarationOf(source))

  const host = ts.createCompilerHost(options)
  const parse = host.getSourceFile
  const parsed = new Map<string, ts.SourceFile | undefined>()
  host.getSourceFile = (file, ...rest) => {
    if (!parsed.has(file)) parsed.set(file, parse(file, ...rest))
    return parsed.get(file)
  }
  const emitted = new Map<string, string>()
  const roots = [...entries.values()].flatMap((file) => sourceOf(file) ?? [])
  ts.createProgram(roots, options, host).emit(undefined, (file, text) => emitted.set(file, text))

  const { fileExists, readFile } = host
  const isBuilt = (path: string) => normal(path).startsWith(options.outDir)
  host.fileExists = (file) => (isBuilt(file) ? emitted.has(normal(file)) : fileExists(file))
  host.readFile = (file) => (isBuilt(file) ? emitted.get(normal(file)) : readFile(file))
  host.directoryExists = (path) => isBuilt(path) || ts.sys.directoryExists(path)
  return { program: ts.createProgram([...entries.values()], options, host), entries, outDir: options.outDir }
}

const declarationOf = (source: string) => source.replace(/\.tsx?$/, '.d.ts')
