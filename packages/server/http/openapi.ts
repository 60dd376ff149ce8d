import { z } from 'zod'
import { ELAPSED_HEADER } from './retries.js'
import type { Route } from './route.js'
import { ROUTES } from './routes.js'
import { failure, name } from './shapes.js'

/** OpenAPI 3.1 takes JSON Schema as it is. `input` leaves answers open to the fields of later versions. */
function schemaOf(type: z.ZodType) {
  const { $schema, ...schema } = z.toJSONSchema(type, { io: 'input' })
  return schema
}

const space = name.meta({ pattern: '^[^\\u0000-\\u001f\\u007f-\\u009f]*$' })

const jsonOf = (schema: object) => ({ 'application/json': { schema } })

function operationOf({ name: path, method, summary, input, output, isStream }: Route) {
  // Of two routes on one path, the first has the plain name.
  const isFirst = ROUTES.find((route) => route.name === path)?.method === method
  const operationId = isFirst ? path : `${method.toLowerCase()}_${path}`
  const fields = schemaOf(input)
  const query = Object.entries(fields.properties ?? {}).map(([name, schema]) => ({
    name,
    in: 'query',
    ...(fields.required?.includes(name) && { required: true }),
    schema,
  }))
  return {
    operationId,
    summary,
    parameters: [
      { name: 'space', in: 'path', required: true, schema: schemaOf(space) },
      ...(method === 'GET' ? query : []),
    ],
    ...(method === 'POST' && { requestBody: { required: true, content: jsonOf(fields) } }),
    responses: {
      200: { description: 'Done.', content: isStream ? { 'text/event-stream': {} } : jsonOf(schemaOf(output)) },
      431: { description: 'The URL and the headers are too long. Node answers this itself, with no body.' },
      default: { description: 'An error.', content: jsonOf({ $ref: '#/components/schemas/Failure' }) },
    },
  }
}

let document: object | undefined

export function openApiDocument(): object {
  document ??= {
    openapi: '3.1.0',
    info: {
      title: 'factweave',
      version: '1',
      description: `On a retry, send the milliseconds since the first try in the header ${ELAPSED_HEADER}, so that it cannot undo an erasure.`,
    },
    // Relative to this document, so it holds under any prefix or proxy.
    servers: [{ url: '.' }],
    security: [{ token: [] }],
    paths: Object.fromEntries(
      ROUTES.map(({ name: path }) => [
        `/v1/spaces/{space}/${path}`,
        Object.fromEntries(
          ROUTES.flatMap((route) => (route.name === path ? [[route.method.toLowerCase(), operationOf(route)]] : [])),
        ),
      ]),
    ),
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: { Failure: schemaOf(failure) },
    },
  }
  return document
}
