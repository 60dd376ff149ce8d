// A bundler such as Next.js puts a copy of the library into each route, and objects pass from one copy to another.

/** The same in every copy. Change the number when objects of this version would no longer work in the last. */
export const sharedSymbol = (name: string): symbol => Symbol.for(`factweave.2.${name}`)

/** Has `instanceof` know the objects of every copy of the class. */
export function shareClass(kind: abstract new (...parts: never[]) => object, name: string): void {
  const mark = sharedSymbol(name)
  kind.prototype[mark] = kind
  Object.defineProperty(kind, Symbol.hasInstance, {
    value(this: typeof kind, value: Record<symbol, unknown> | undefined) {
      return this === kind ? !!value?.[mark] : Object[Symbol.hasInstance].call(this, value)
    },
  })
}
