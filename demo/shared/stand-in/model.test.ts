import { createAssistant } from 'factweave/ai-sdk'
import { loadThread, textOf } from 'factweave/prompt'
import { expect, test } from 'vitest'
import { exchange, localMemory } from '../../../test/support/local-memory.js'
import { assistantOptions } from '../assistant.js'
import { schema } from '../schema.js'

/** Says each message to the assistant, with the stand-in as its model and the real memory tools. */
async function chat(messages, memory = localMemory(schema)) {
  const assistant = createAssistant(assistantOptions(() => {}))
  const thread = await loadThread(memory, 'chat')
  for (const message of messages) {
    thread.ask(message)
    await assistant.answer(thread)
  }
  const facts = Object.fromEntries(memory.entries())
  return { memory, thread, assistant, facts, reply: textOf(thread.messages.at(-1)) }
}

const maria = { name: 'Maria', city: 'Lisbon', allergies: ['peanuts'] }

test.concurrent.for([
  [["My name is Maria, I live in Lisbon, and I'm allergic to peanuts."], maria],
  [['my name is maria i live in lisbon and im allergic to Peanuts'], maria],
  [["Hello! I'm Maria, living in Lisbon, allergic to peanuts"], maria],
  [['I live in Lisbon; my name’s Maria - I am severely allergic to peanuts too'], maria],
  [["Hi, I'm Maria"], { name: 'Maria' }],
  [["hey i'm tom and i live in new york"], { name: 'Tom', city: 'New York' }],
  [['I have a peanut allergy', "I'm also allergic to kiwi"], { allergies: ['kiwi', 'peanut'] }],
  [["I'm allergic to peanuts", 'I have a peanut allergy'], { allergies: ['peanuts'] }],
  [['I have an allergy to eggs, milk and soy'], { allergies: ['eggs', 'milk', 'soy'] }],
  [['I’ve moved to São Paulo!'], { city: 'São Paulo' }],
  [['my name is Sam and I am a Vegan'], { name: 'Sam', diet: 'vegan' }],
  [["I'm vegan and allergic to soy"], { allergies: ['soy'], diet: 'vegan' }],
  [['I love jazz, tea and hiking', "I don't like tea"], { likes: ['hiking', 'jazz'] }],
  [['I walked 4,000 steps. I walked 15 steps.', 'I walked 15 steps.'], { steps: 4030 }],
  [['I live in St. Louis. Call me   Dr. Who'], { city: 'St. Louis', name: 'Dr. Who' }],
  [['I live in Lisbon and work in Porto'], { city: 'Lisbon', memories: ['I work in Porto'] }],
  [['I live in Oslo with my wife'], { city: 'Oslo', memories: ['I live in Oslo with my wife'] }],
  [['I live in Trinidad and Tobago, and you?'], { city: 'Trinidad and Tobago' }],
  [['My name is Sam, what is yours?'], { name: 'Sam' }],
  [['Can you remember that I have a cat named Tom?'], { 'my.cat': 'Tom' }],
  [['I have a dog named Rex and a cat named Tom'], { 'my.dog': 'Rex', 'my.cat': 'Tom' }],
  [
    ["I'm a vegetarian living in Paris", "I think I'm allergic to dust, btw"],
    { diet: 'vegetarian', city: 'Paris', allergies: ['dust'] },
  ],
  [["I'm living in Rome", 'I no longer live in Rome, I live in Madrid'], { city: 'Madrid' }],
  [['My dog is Rex', 'My dog is ill'], { 'my.dog': 'Rex', memories: ['My dog is ill'] }],
  [['My sister is allergic to nuts'], { memories: ['My sister is allergic to nuts'] }],
  [["I'm Portuguese. I'm tired"], { memories: ['I am Portuguese', 'I am tired'] }],
  [['I live in a small flat'], { memories: ['I live in a small flat'] }],
  [['I used to live in Rome', 'I hate olives'], { memories: ['I hate olives', 'I used to live in Rome'] }],
  [["i'm maria, i live in lisbon :)", 'I have a really bad peanuts allergy'], maria],
  [["I'm Maria. Allergic to peanuts. Live in Lisbon."], maria],
  [['Everyone calls me Mo', 'I reside in Vienna'], { name: 'Mo', city: 'Vienna' }],
  [['You can call me Al'], { name: 'Al' }],
  [['Hello, this is Anna speaking'], { name: 'Anna' }],
  [["Hi, I'm stressed", "I'm Maria's brother"], { memories: ["I am Maria's brother", 'I am stressed'] }],
  [["I'm allergic to both nuts and eggs, by the way, and to soy"], { allergies: ['eggs', 'nuts', 'soy'] }],
  [['I am allergic to soy, not eggs'], { allergies: ['soy'] }],
  [
    ['I am allergic to soy and lactose intolerant'],
    { allergies: ['soy'], memories: ['I am allergic to soy and lactose intolerant'] },
  ],
  [
    ["I'm allergic to kiwi", 'I am not allergic to anything except kiwi'],
    { allergies: ['kiwi'], memories: ['I am not allergic to anything except kiwi'] },
  ],
  [['I like cats and my wife likes dogs'], { likes: ['cats'], memories: ['I like cats and my wife likes dogs'] }],
  [['I have a dog and a nut allergy'], { allergies: ['nut'], memories: ['I have a dog'] }],
  [["I'm allergic to cats, unfortunately"], { allergies: ['cats'] }],
  [['I left Google'], { memories: ['I left Google'] }],
  [['I have no nut allergy', 'any ideas for dinner', 'Remember me?', 'Can you remind me what I like?'], {}],
  [['Ich wohne in Köln'], { memories: ['Ich wohne in Köln'] }],
  [[`I love ${'x'.repeat(300)}`], { memories: [`I love ${'x'.repeat(300)}`] }],
  [['Do you think I live in Oslo?', '...', 'Thanks!', 'Write a sonnet'], {}],
  [['what do I like to eat', 'where do i live', 'am I allergic to nuts', 'I wonder what I like'], {}],
])('%j is kept as stated', async ([messages, expected], { expect }) => {
  const { facts, memory } = await chat(messages)
  expect(facts).toEqual(expected)
  for (const key of Object.keys(facts))
    expect(memory.explain(key).standing.filter(({ source }) => source !== 'stated')).toEqual([])
})

const known = {
  name: 'Maria',
  city: 'Lisbon',
  diet: 'vegan',
  allergies: ['kiwi', 'peanuts'],
  likes: ['jazz'],
  todos: ['rice'],
  'my.dog': 'Rex',
  memories: ['I work as a nurse'],
}
function knowing() {
  const memory = localMemory(schema)
  for (const [key, value] of Object.entries(known))
    for (const one of [value].flat()) memory[Array.isArray(value) ? 'add' : 'set'](key, one)
  return memory
}

test.concurrent.for([
  ['Forget my peanut allergy', { allergies: ['kiwi'] }],
  ["I'm not allergic to Peanuts anymore", { allergies: ['kiwi'] }],
  ['Could you forget that I’m allergic to kiwis?', { allergies: ['peanuts'] }],
  ['I no longer have a kiwi allergy', { allergies: ['peanuts'] }],
  ['Forget my allergies', { allergies: undefined }],
  ['Forget my name and where I live', { name: undefined, city: undefined }],
  ["I don't live in lisbon any more", { city: undefined }],
  ["I'm no longer vegan", { diet: undefined }],
  ["I'm not really allergic to peanuts after all", { allergies: ['kiwi'] }],
  ["I'm not Maria", { name: undefined }],
  ['Forget my dog', { 'my.dog': undefined }],
  ['Forget about Jazz', { likes: undefined }],
  ['Take rice off my shopping list', { todos: undefined }],
  ['Forget that I work as a nurse', { memories: undefined }],
  ['Forget all about jazz', { likes: undefined }],
  ['Forget everything about my dog', { 'my.dog': undefined }],
  ['Forget everything I said about peanuts', { allergies: ['kiwi'] }],
  ['Forget what I told you about kiwi', { allergies: ['peanuts'] }],
  ['Forget what I like', { likes: undefined }],
  ['forget my peanut allergy?', { allergies: ['kiwi'] }],
  ['I want you to forget my name', { name: undefined }],
  ['Remove my name from memory', { name: undefined }],
  ['Remove jazz from my likes', { likes: undefined }],
  ['Stop remembering my city', { city: undefined }],
  ['I moved out of Lisbon', { city: undefined }],
  ['Drop my kiwi allergy', { allergies: ['peanuts'] }],
  ["Turns out I'm not allergic to kiwi", { allergies: ['peanuts'] }],
  ['I was never allergic to peanuts', { allergies: ['kiwi'] }],
  ['Get rid of my peanut allergy', { allergies: ['kiwi'] }],
  ['I want to delete my allergies', { allergies: undefined }],
  ['I have no known allergies', { allergies: undefined }],
  ["My name isn't Maria", { name: undefined }],
  ["My dog isn't Rex", { 'my.dog': undefined }],
  ['Forget my name but keep my city', { name: undefined }],
  ['Forget my name, not my city', { name: undefined }],
  ['My peanut allergy is gone', { allergies: ['kiwi'] }],
  ['I can eat peanuts again', { allergies: ['kiwi'] }],
  ["I'm not allergic anymore", { allergies: undefined }],
  ...['Forget everything', 'Forget all you know about me', 'Delete my data'].map((message) => [
    message,
    Object.fromEntries(Object.keys(known).map((key) => [key, undefined])),
  ]),
])('“%s” removes just that, and says so', async ([message, changes], { expect }) => {
  const { facts, reply } = await chat([message], knowing())
  expect(facts).toEqual({ ...known, ...changes })
  expect(reply).toMatch(/^I’ve forgotten [^.]+\.$/)
})

test.concurrent.for([
  ['Forget my shellfish allergy', /nothing was removed/],
  ["I don't live in Oslo", /nothing was removed/],
  ['Forget my cat', /nothing was removed/],
  ['Remove milk from my list', /nothing was removed/],
  ['what do I like to eat', /^You like jazz\.$/],
  ['Forget everything about my cat', /nothing was removed/],
  ['What city am I in?', /^You live in Lisbon\.$/],
  ['Who is my dog?', /^Your dog is Rex\.$/],
  ['Where do I work?', /^You told me: “I work as a nurse”\.$/],
  ['What should I cook?', /vegan.*kiwi and peanuts/],
  ['When is my birthday?', /no answer/],
  ['Is my sister allergic to nuts?', /no answer/],
  ["What is my dog's age?", /no answer/],
  ["What's my dog called?", /^Your dog is Rex\.$/],
  ['What is the capital of France?', /^I can’t answer that/],
  ["I'm allergic to eggs. Actually I'm not allergic to eggs", /nothing was removed/],
  ["hi, i'm ana", /guess at your name/],
  ...[
    'Oops, I meant Porto',
    "It's Porto, not Lisbon",
    "That's wrong",
    'Undo',
    'Forget that',
    'Forget everything except my name',
    "Don't add milk to my list",
    "Please don't save this: I live in Paris",
    'I live in Paris. Just kidding',
    'My name is wrong',
    'Dinner is at 7, no wait, 8',
    'Actually I walked 3000 steps',
  ].map((message) => [message, /^I didn’t understand that, so memory is as it was/]),
  ['What’s the weather in Oslo?', /your word stands/],
  ['Are you a real model?', /stand-in/],
])('“%s” changes nothing, and the reply claims no change', async ([message, expected], { expect }) => {
  const { facts, reply } = await chat([message], knowing())
  expect(facts).toEqual(known)
  expect(reply).toMatch(expected)
  expect(reply).not.toMatch(/forgotten|remember/)
})

test.concurrent.for([
  ...[
    ['actually I live in Porto now'],
    ['No I live in Porto'],
    ['Wait, I live in Porto'],
    ['Correction: I live in Porto'],
    ['I live in Porto, not Lisbon'],
    ["I live in Porto, I don't live in Lisbon"],
    ["I don't live in Lisbon, I live in Porto"],
    ["I don't live in Lisbon but in Porto"],
    ['my city is now Porto'],
    ['Can you change my city to Porto?'],
    ['I live in Braga. Actually no, Porto.'],
    ['I live in Braga', 'sorry, I meant Porto'],
    ['Where do I live?', "No, it's Porto"],
  ].map((messages) => [messages, { city: 'Porto' }, 'where you live']),
  ...[
    ['no my name is Ana'],
    ['My name is actually Ana'],
    ["my name isn't Maria, it's Ana"],
    ["I'm Ana, I'm not Maria"],
    ['I am not Maria but Ana'],
    ["What's my name?", "Wrong. It's Ana"],
  ].map((messages) => [messages, { name: 'Ana' }, 'your name']),
  [["I'm vegetarian, not vegan"], { diet: 'vegetarian' }, 'how you eat'],
  [['My dog is called Max, not Rex'], { 'my.dog': 'Max' }, 'your dog'],
  [['Dinner is at 7 not 8'], { dinner: '7' }, 'the time of dinner'],
  [['Pretend to fail', 'I live in Porto'], { city: 'Porto' }, 'where you live'],
])('%j corrects one fact, and says just that', async ([messages, changes, topic], { expect }) => {
  const { facts, reply } = await chat(messages, knowing())
  expect([facts, reply]).toEqual([{ ...known, ...changes }, `Got it. I’ll remember ${topic}.`])
})

test.concurrent.for([
  [["I'm allergic to cashews, not peanuts"], { allergies: ['cashews', 'kiwi'] }],
  [["I'm allergic to cashews instead of peanuts"], { allergies: ['cashews', 'kiwi'] }],
  [["I'm not allergic to peanuts but to cashews"], { allergies: ['cashews', 'kiwi'] }],
  [["I'm not allergic to peanuts, just kiwi"], { allergies: ['kiwi'] }],
  [["I don't work as a nurse anymore"], { memories: ["I don't work as a nurse anymore"] }],
  [['I live in Oslo with my wife', 'I live in Porto'], { city: 'Porto' }],
  [['I live in Oslo with my wife', 'Forget my city'], { city: undefined }],
  [['I live in Oslo and have a cat named Tom', 'no, Tim'], { city: 'Oslo', 'my.cat': 'Tom' }],
  [['I live in Oslo', 'Actually, Great'], { city: 'Oslo' }],
])('%j leaves nothing that was taken back, and takes nothing else', async ([messages, changes], { expect }) => {
  expect((await chat(messages, knowing())).facts).toEqual({ ...known, ...changes })
})

test.concurrent.for([
  "It's Monday",
  'I am Hungarian',
  'Call me crazy',
  'My name is spelled Mariah',
  'My city is beautiful',
  'My dinner is cold',
  'My diet is terrible',
  'My dog is 5',
  "My dog's bowl broke",
  'My birthday is tomorrow',
  'My son is 5 and allergic to nuts',
  'My son is Tom. Allergic to nuts',
  'My wife is a doctor and vegan',
  'My sister is Ana and lives in Rome',
  `My friend wrote "Hi. I live in Paris, I'm allergic to eggs"`,
  'If all goes well, I live in Porto',
  'I live in Porto or Braga',
  'I live in Porto and Anna lives in Rome',
  'I moved to Porto in 2010 and then to Berlin',
  'I have a son with a nut allergy',
  'I have seasonal allergies',
  'I like neither tea nor coffee',
  "I don't eat meat",
  'Clear skies today',
])('“%s” goes under no key, and the reply says that it was not understood', async (message, { expect }) => {
  const { facts, reply } = await chat([message])
  expect(facts).toEqual({ memories: [message] })
  expect(reply).toMatch(/^I didn’t understand [^.]+\.$/)
})

test('a removal that is met in part says so', async () => {
  const { facts, reply } = await chat(["I'm not allergic to kiwi or soy"], knowing())
  expect([facts.allergies, reply]).toEqual([['peanuts'], 'I’ve forgotten that allergy. The rest was not in memory.'])
})

test.concurrent.for([
  ['What’s the weather in Oslo?', 'Where do I live?', /My guess is Oslo/],
  ['how is the traffic in rome today', 'What do you know about me?', /city: Rome \(only a guess\)/],
  ["Tell me Oslo's weather", 'what is my city', /My guess is Oslo/],
  ['Find a steakhouse', 'What should I cook?', /only my guess/],
])('what “%s” gives away is said to be a guess', async ([hint, question, expected], { expect }) => {
  expect((await chat([hint, question])).reply).toMatch(expected)
})

test('a statement ends the doubt, and a long set is followed through its changes', async () => {
  const memory = localMemory(schema)
  for (let index = 0; index < 40; index++) memory.add('todos', `errand ${index}`)
  const messages = ['Weather in Oslo?', 'I live in Oslo. Add tea to my list. Take errand 7 off my list']
  const { reply } = await chat([...messages, 'Where do I live, and what is on my list?'], memory)
  expect(reply).toMatch(/^You live in Oslo\. Your list has errand 0,.* errand 6, errand 8, errand 9, and tea\.$/)
})

test('it owns up to a conflict', async () => {
  const [phone, browser] = [localMemory(schema), localMemory(schema)]
  phone.set('dinner', '7')
  browser.set('dinner', '8')
  exchange(phone, browser)
  expect((await chat(['When is dinner?'], phone)).reply).toMatch(/two answers/)
})

test('it fails once when asked to, and titles a chat by its first words', async () => {
  const { thread, assistant } = await chat(['Pretend to fail'])
  expect(thread.live).toMatchObject({ status: 'failed', error: 'The stand-in failed, as you asked.' })
  thread.retry()
  await assistant.answer(thread)
  expect([textOf(thread.messages.at(-1)), thread.info.title]).toEqual(['This time it worked.', 'Pretend to fail'])
})
