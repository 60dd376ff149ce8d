// Each peer stores a fact as one value with its provenance, and hands over the bytes to send after every write.

async function yjs() {
  const Y = await import('yjs')
  const wrap = (doc) => ({
    write: (key, fact) => doc.getMap('facts').set(key, fact),
    batch: (work) => doc.transact(work),
    onBytes: (send) => doc.on('update', send),
    readAll: () => [...doc.getMap('facts')].map(([key, fact]) => [key, fact.value]),
    save: () => Y.encodeStateAsUpdate(doc),
  })
  return {
    open(...updates) {
      const doc = new Y.Doc()
      doc.transact(() => {
        for (const update of updates) Y.applyUpdate(doc, update)
      })
      return wrap(doc)
    },
  }
}

async function automerge() {
  const A = await import('@automerge/automerge')
  return {
    open(bytes) {
      let doc = bytes ? A.load(bytes) : A.init()
      let draft
      let send
      const batch = (work) => {
        doc = A.change(doc, (changing) => {
          draft = changing
          work()
          draft = undefined
        })
        send?.(A.getLastLocalChange(doc))
      }
      // One immutable string for each fact is Automerge's cheapest form: an object's strings would become text CRDTs.
      const put = (key, fact) => {
        draft[key] = new A.ImmutableString(JSON.stringify(fact))
      }
      return {
        write: (key, fact) => (draft ? put(key, fact) : batch(() => put(key, fact))),
        batch,
        onBytes(listener) {
          send = listener
        },
        readAll: () => Object.entries(doc).map(([key, text]) => [key, JSON.parse(text.val).value]),
        save: () => A.save(doc),
      }
    },
  }
}

async function loro() {
  const { LoroDoc } = await import('loro-crdt')
  return {
    open(bytes) {
      const doc = bytes ? LoroDoc.fromSnapshot(bytes) : new LoroDoc()
      const map = doc.getMap('facts')
      let batching = false
      return {
        write(key, fact) {
          map.set(key, fact)
          if (!batching) doc.commit()
        },
        batch(work) {
          batching = true
          work()
          batching = false
          doc.commit()
        },
        onBytes: (send) => doc.subscribeLocalUpdates(send),
        readAll: () => Object.entries(map.toJSON()).map(([key, fact]) => [key, fact.value]),
        save: () => doc.export({ mode: 'snapshot' }),
      }
    },
  }
}

async function tinybase() {
  const { createMergeableStore } = await import('tinybase')
  return {
    open(bytes) {
      const store = createMergeableStore()
      if (bytes) store.setMergeableContent(JSON.parse(Buffer.from(bytes).toString()))
      return {
        write: (key, fact) => store.setRow('facts', key, fact),
        batch: (work) => store.transaction(work),
        onBytes: (send) =>
          store.addDidFinishTransactionListener(() =>
            send(Buffer.from(JSON.stringify(store.getTransactionMergeableChanges()))),
          ),
        readAll: () => Object.entries(store.getTable('facts')).map(([key, fact]) => [key, fact.value]),
        save: () => Buffer.from(JSON.stringify(store.getMergeableContent())),
      }
    },
  }
}

export const libraries = { 'Y.Map': yjs, Automerge: automerge, Loro: loro, TinyBase: tinybase }
