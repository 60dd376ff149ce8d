import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import ts from 'typescript'

/** The `.d.ts` file of each entry point, by the name that users import. */
function entryPoints(root: string): Map<string, string> {
  const { name, exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
  // The compiler writes paths with forward slashes, on Windows too.
  const typesOf = (target) => join(root, target.types ?? target.replace(/\.js$/, '.d.ts')).replaceAll('\\', '/')
  return new Map(
    Object.entries(exports)
      .filter(([path]) => path !== './package.json')
      .map(([path, target]) => [name + path.slice(1), typesOf(target)]),
  )
}

/** Compiles the declarations as the build does, but in memory, so that a stale `dist` cannot pass for the source. */
export function compileDeclarations(root: string) {
  const config = ts.getParsedCommandLineOfConfigFile(
    join(root, 'packages/tsconfig.build.json'),
    { emitDeclarationOnly: true },
    {
      ...ts.sys,
      onUnRecoverableConfigFileDiagnostic({ messageText }) {
        throw new Error(ts.flattenDiagnosticMessageText(messageText, '\n'))
      },
    },
  )
  const { options } = config
  const entries = entryPoints(root)
  const sources = new Map(
    config.fileNames.map((file) => [file.replace(options.rootDir, options.outDir).replace(/\.tsx?$/, '.d.ts'), file]),
  )

  const host = ts.createCompilerHost(options)
  host.jsDocParsingMode = ts.JSDocParsingMode.ParseNone
  const parse = host.getSourceFile
  const parsed = new Map<string, ts.SourceFile | undefined>()
  host.getSourceFile = (file, ...rest) => {
    if (!parsed.has(file)) parsed.set(file, parse(file, ...rest))
    return parsed.get(file)
  }
  const roots = [...entries.values()].flatMap((file) => sources.get(file) ?? [])
  const build = ts.createProgram(roots, options, host)
  /** Only the files that a declaration imports are compiled. */
  const emit = (file: string) => {
    let text
    const source = sources.has(file) && build.getSourceFile(sources.get(file))
    if (source)
      build.emit(source, (_, written) => {
        text = written
      })
    return text
  }

  const { fileExists, readFile } = host
  const isBuilt = (path: string) => path.startsWith(options.outDir)
  host.fileExists = (file) => (isBuilt(file) ? sources.has(file) : fileExists(file))
  host.readFile = (file) => (isBuilt(file) ? emit(file) : readFile(file))
  host.directoryExists = (path) => isBuilt(path) || ts.sys.directoryExists(path)
  return { program: ts.createProgram([...entries.values()], options, host), entries, outDir: options.outDir }
}
