// What the other folders may use, beside the public API.
export { replaceIn } from './edit-text.js'
export { lineAfter, withLines, withReplacement } from './string-edits.js'
