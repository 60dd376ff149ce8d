// A graph whose long-term store is a memory. Run: npx tsx demo/examples/langgraph.ts
import { Annotation, START, StateGraph } from '@langchain/langgraph'
import { defineSchema, openMemory } from 'factweave'
import { FactweaveStore, storeKeys } from 'factweave/langgraph'

// Add `storage` to keep it, and `url` to share it.
const memory = await openMemory({ schema: defineSchema(storeKeys), space: 'u1' })

const graph = new StateGraph(Annotation.Root({ said: Annotation<string> }))
  .addNode('remember', async ({ said }, { store }) => {
    await store?.put(['preferences'], 'drink', { said })
    return {}
  })
  .addEdge(START, 'remember')
  .compile({ store: new FactweaveStore(memory) })

await graph.invoke({ said: 'I like green tea' })
console.log(JSON.stringify(memory.entries()))
await memory.close()
