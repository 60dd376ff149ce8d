import ts from 'typescript'
import { compileDeclarations } from './declarations.js'

const [bare, commented] = [true, false].map((removeComments) =>
  ts.createPrinter({ removeComments, newLine: ts.NewLineKind.LineFeed }),
)

const byName = (a, b) => (a.name < b.name ? -1 : Number(a.name > b.name))

/** A declaration without its private members, and the paths of our own files. */
function print(node: ts.Declaration, printer: ts.Printer): string {
  const whole = ts.isVariableDeclaration(node) ? node.parent.parent : node
  return printer
    .printNode(ts.EmitHint.Unspecified, whole, node.getSourceFile())
    .replace(/^(export )?(declare )?/gm, '')
    .replace(/^( +\/\*\*(?:(?!\*\/)[\s\S])*\*\/\n)? +private .*\n/gm, '')
    .replace(/import\("\.[^"]*"\)\./g, '')
    .replace(/^ +/gm, (indent) => indent.slice(indent.length / 2))
}

const packageOf = (file: string) => /.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file)?.[1]

/** What a package's entry points export, and every named type that those exports lead to. */
export function readSurface(root: string) {
  const { program, entries, outDir } = compileDeclarations(root)
  const checker = program.getTypeChecker()
  const resolve = (symbol: ts.Symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol
  const isNamed = ({ flags }: ts.Symbol) =>
    flags & (ts.SymbolFlags.Type | ts.SymbolFlags.Function | ts.SymbolFlags.BlockScopedVariable) &&
    !(flags & ts.SymbolFlags.TypeParameter)
  const isMissing = (symbol: ts.Symbol) => checker.isUnknownSymbol(symbol) || (isNamed(symbol) && !symbol.declarations)

  /** Each symbol with the shortest chain of names that leads to it from an export. */
  const chains = new Map<ts.Symbol, string[]>()
  const exported = [...entries].map(([entry, file]) => {
    const module = program.getSourceFile(file)
    if (!module) throw new Error(`The entry point ${entry} has no source that builds to ${file}.`)
    const items = checker.getExportsOfModule(checker.getSymbolAtLocation(module)).sort(byName)
    for (const item of items) chains.set(resolve(item), [item.name])
    return { entry, items }
  })
  const exportCount = chains.size

  const fileOf = (symbol: ts.Symbol) => symbol.declarations?.[0]?.getSourceFile().fileName ?? ''
  const isOurs = (symbol: ts.Symbol) => fileOf(symbol).startsWith(outDir)
  const unresolved: string[] = []
  const named = new Map<ts.Symbol, Set<ts.Symbol>>()
  for (const [symbol, chain] of chains) {
    named.set(symbol, new Set())
    const visit = (node: ts.Node) => {
      const found = ts.isIdentifier(node) && checker.getSymbolAtLocation(node)
      const target = found && resolve(found)
      if (target && isMissing(target)) unresolved.push([...chain, node.getText()].join(' > '))
      else if (target && isNamed(target) && !chains.has(target)) chains.set(target, [...chain, target.name])
      if (target && target !== symbol && isNamed(target) && isOurs(target)) named.get(symbol).add(target)
      ts.forEachChild(node, visit)
    }
    if (isOurs(symbol)) symbol.declarations.forEach(visit)
  }

  const describe = (symbol: ts.Symbol, name = symbol.name) => ({
    name,
    symbol,
    /** Our own types that its declaration names. */
    names: [...named.get(symbol)],
    documented: isOurs(symbol) ? symbol.declarations.map((node) => print(node, commented)).join('\n') : '',
    chain: chains.get(symbol).join(' > '),
    /** Undefined for our own. */
    from: isOurs(symbol) ? undefined : packageOf(fileOf(symbol)),
    text: isOurs(symbol)
      ? (name === symbol.name ? '' : `// Exported as ${name}\n`) +
        symbol.declarations.map((node) => print(node, bare)).join('\n')
      : `// ${name}, from ${packageOf(fileOf(symbol))}`,
  })
  return {
    entries: exported.map(({ entry, items }) => ({
      entry,
      items: items.map((item) => describe(resolve(item), item.name)),
    })),
    /** Reachable from an export, but not exported. */
    reached: [...chains.keys()]
      .slice(exportCount)
      .map((symbol) => describe(symbol))
      .sort(byName),
    /** References that lead nowhere, as to a type that the build strips. */
    unresolved,
  }
}
