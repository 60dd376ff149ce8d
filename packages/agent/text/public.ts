export { type InsertOptions, insertText, replaceText } from './edit-text.js'
