// Responses in each API's format, written for these tests.

const tokens = { input_tokens: 1, output_tokens: 1 }

export const claude = (content, stop_reason = 'end_turn') => ({
  raw: { type: 'message', id: 'msg_1', role: 'assistant', model: 'm', content, stop_reason, usage: tokens },
})
export const responses = (output) => ({ raw: { id: 'resp_1', created_at: 1, model: 'm', output, usage: tokens } })
export const completion = (message) => ({
  raw: {
    id: 'c',
    object: 'chat.completion',
    choices: [{ index: 0, finish_reason: 'stop', message: { role: 'assistant', ...message } }],
    usage: { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 },
  },
})
export const gemini = (parts) => ({
  raw: { candidates: [{ content: { role: 'model', parts }, finishReason: 'STOP' }] },
})
export const converse = (content) => ({
  raw: {
    output: { message: { role: 'assistant', content } },
    stopReason: 'end_turn',
    usage: { inputTokens: 1, outputTokens: 1, totalTokens: 2 },
  },
})

export const text = (said) => ({ type: 'text', text: said })
export const toolUse = (id, more = {}) => ({ type: 'tool_use', id, name: 'lookup', input: { z: 1, a: 2 }, ...more })
export const search = (id) => ({ type: 'server_tool_use', id, name: 'web_search', input: { query: 'tides' } })
const page = { url: 'https://example.com/tides', title: 'Tides' }
export const found = (id) => ({
  type: 'web_search_tool_result',
  tool_use_id: id,
  content: [{ type: 'web_search_result', ...page, encrypted_content: 'sealed', page_age: null }],
})
export const cited = (said) => ({
  ...text(said),
  citations: [{ type: 'web_search_result_location', ...page, cited_text: 'At six', encrypted_index: 'index' }],
})

export const reasoning = (id) => ({ type: 'reasoning', id, summary: [], encrypted_content: `sealed ${id}` })
export const said = (id, words, annotations = []) => ({
  type: 'message',
  id,
  role: 'assistant',
  status: 'completed',
  content: [{ type: 'output_text', text: words, annotations }],
})
export const webSearch = (id) => ({
  type: 'web_search_call',
  id,
  status: 'completed',
  action: { type: 'search', query: 'tides' },
})
const item = (type, id, fields) => ({ type, id, call_id: `call_${id}`, status: 'completed', ...fields })
export const functionCall = (id, more = {}) =>
  item('function_call', id, { name: 'lookup', arguments: '{"z":1,"a":2}', ...more })
export const chatCall = (id, more = {}) => ({
  id,
  type: 'function',
  function: { name: 'lookup', arguments: '{"z":1,"a":2}' },
  ...more,
})

export const CALL_ITEMS = {
  custom: item('custom_tool_call', 'ctc_1', { name: 'write_sql', input: 'SELECT 1' }),
  shell: item('shell_call', 'sh_1', { action: { commands: ['ls'], max_output_length: 99, timeout_ms: 5 } }),
  localShell: item('local_shell_call', 'lsh_1', { action: { type: 'exec', command: ['ls'], env: {} } }),
  patch: item('apply_patch_call', 'apc_1', { operation: { type: 'delete_file', path: 'a.txt' } }),
  computer: item('computer_call', 'cu_1', { action: { type: 'screenshot' }, pending_safety_checks: [] }),
  toolSearch: item('tool_search_call', 'tsc_1', { execution: 'client', arguments: { goal: 'tides' } }),
  approval: {
    type: 'mcp_approval_request',
    id: `mcpr_${'0'.repeat(50)}`,
    name: 'pay',
    server_label: 'bank',
    arguments: '{}',
  },
}

const thought = { type: 'thinking', thinking: 'Hm', signature: 'signed' }
const summaries = ['One', 'Two'].map((part) => ({ type: 'summary_text', text: part }))
const link = { type: 'url_citation', start_index: 0, end_index: 2, ...page }
const chunk = (delta, finish_reason = null) => ({ id: 'c', choices: [{ index: 0, delta, finish_reason }] })
const piece = (parts, finishReason?) => ({ candidates: [{ content: { role: 'model', parts }, finishReason }] })
const block = (index, content_block, ...deltas) => [
  { type: 'content_block_start', index, content_block },
  ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
  { type: 'content_block_stop', index },
]

export const claudeStream = (content, stop_reason = 'end_turn') => ({
  raw: [
    { type: 'message_start', message: claude([], null).raw },
    ...content.flatMap((one, index) => {
      if (one.type === 'text') {
        const citations = (one.citations ?? []).map((citation) => ({ type: 'citations_delta', citation }))
        return block(
          index,
          text(''),
          ...citations,
          ...[...one.text].map((letter) => ({ type: 'text_delta', text: letter })),
        )
      }
      if (one.type === 'thinking') {
        const { thinking, signature } = one
        return block(
          index,
          { ...one, thinking: '', signature: '' },
          { type: 'thinking_delta', thinking },
          { type: 'signature_delta', signature },
        )
      }
      const pieces = [...(JSON.stringify(one.input) ?? '')].map((partial_json) => ({
        type: 'input_json_delta',
        partial_json,
      }))
      return block(index, one.input ? { ...one, input: {} } : one, ...pieces)
    }),
    { type: 'message_delta', delta: { stop_reason }, usage: tokens },
    { type: 'message_stop' },
  ],
})

const searching = [thought, search('srvtoolu_1'), found('srvtoolu_1'), cited('At six'), toolUse('toolu_1')]
const extraContent = { extra_content: { google: { thought_signature: 'signed' } } }
const details = [{ type: 'reasoning.text', text: 'Let me see', signature: 'signed', index: 0 }]

/** By API and name: a response, and for a stream also the `whole` that it stands for. */
export const OWN_REPLIES = {
  anthropic: {
    search: claude(searching),
    'search, streamed': { ...claudeStream(searching, 'tool_use'), whole: claude(searching).raw },
    'an open search': claude([search('srvtoolu_1'), toolUse('toolu_1')], 'tool_use'),
    toolset: claude([toolUse('toolu_1', { toolset_name: 'browser', caller: { type: 'direct' } })]),
  },
  'openai-responses': {
    'search with no reasoning': responses([webSearch('ws_1'), said('msg_1', 'At six', [link])]),
    'two summaries': responses([
      { ...reasoning('rs_1'), summary: summaries },
      functionCall('fc_1', { namespace: 'sea' }),
    ]),
    program: responses([
      reasoning('rs_1'),
      { type: 'program', id: 'cm_1', call_id: 'call_program', code: 'lookup()', fingerprint: 'f' },
      functionCall('fc_1', { caller: { type: 'program', caller_id: 'call_program' } }),
    ]),
    'blank text': responses([reasoning('rs_1'), webSearch('ws_1'), reasoning('rs_2'), said('msg_1', '')]),
    ...Object.fromEntries(Object.entries(CALL_ITEMS).map(([name, call]) => [name, responses([call])])),
  },
  gemini: {
    call: gemini([
      { text: 'Hm', thought: true },
      { functionCall: { name: 'lookup', args: { a: 1 } }, thoughtSignature: 's' },
    ]),
    'arguments, streamed': {
      raw: [
        piece([{ text: 'One ' }]),
        piece([{ text: 'moment' }]),
        piece([{ functionCall: { name: 'lookup', willContinue: true }, thoughtSignature: 's' }]),
        ...[
          { stringValue: 'Li', willContinue: true },
          { stringValue: 'ma' },
          { jsonPath: '$.days', numberValue: 2 },
        ].map((argument) =>
          piece([
            { functionCall: { partialArgs: [{ jsonPath: '$.stops[0].city', ...argument }], willContinue: true } },
          ]),
        ),
        piece([{ functionCall: {} }], 'STOP'),
      ],
      whole: gemini([
        { text: 'One moment' },
        { functionCall: { name: 'lookup', args: { stops: [{ city: 'Lima' }], days: 2 } }, thoughtSignature: 's' },
      ]).raw,
    },
  },
  deepseek: {
    call: completion({ content: 'Wait', reasoning_content: 'Hm', tool_calls: [chatCall('call_1')] }),
    'call, streamed': {
      raw: [
        ...['H', 'm'].map((reasoning_content) => chunk({ role: 'assistant', reasoning_content })),
        chunk({
          tool_calls: [{ index: 0, ...chatCall('call_1', { function: { name: 'lookup', arguments: '{"z":1,' } }) }],
        }),
        chunk({ tool_calls: [{ index: 0, function: { arguments: '"a":2}' } }] }),
        chunk({ tool_calls: [{ index: 1, ...chatCall('call_2') }] }, 'tool_calls'),
      ],
      whole: completion({ reasoning_content: 'Hm', tool_calls: [chatCall('call_1'), chatCall('call_2')] }).raw,
    },
  },
  mistral: { thinking: completion({ content: [{ type: 'thinking', thinking: [text('Hm')] }, text('Four')] }) },
  'xai-chat': {
    details: completion({ content: 'Four', reasoning: 'Let me see', reasoning_details: details, new_field: { a: 1 } }),
    'details, streamed': {
      raw: [
        chunk({ role: 'assistant', reasoning_details: [{ type: 'reasoning.text', text: 'Let me', index: 0 }] }),
        chunk({ reasoning_details: [{ ...details[0], text: ' see' }] }),
        chunk({ content: 'Four' }, 'stop'),
      ],
      whole: completion({ content: 'Four', reasoning_details: details }).raw,
    },
  },
  'google-chat': {
    call: completion({ content: 'Wait', tool_calls: [chatCall('call_1', extraContent), chatCall('call_2')] }),
  },
  bedrock: {
    call: converse([
      { reasoningContent: { reasoningText: { text: 'Hm', signature: 'signed' } } },
      { toolUse: { toolUseId: 'tooluse_1', name: 'lookup', input: { a: 1 } } },
    ]),
  },
}
