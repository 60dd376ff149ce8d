import { base64Of } from '../messages/media.js'
import { type AttachmentPart, jsonText, type ToolCallPart, type ToolResultPart } from '../messages/message.js'

export const inputText = ({ input }: ToolCallPart): string => jsonText(input ?? {})

/** For providers that have no flag for a failed call. */
export const outputText = ({ output, isError }: ToolResultPart): string =>
  `${isError ? 'Error: ' : ''}${jsonText(output)}`

export const isFetchable = (part: AttachmentPart): boolean => /^https?:/.test(part.url) || base64Of(part) !== undefined
