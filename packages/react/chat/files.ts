import type { FileUIPart } from 'ai'
import { useEffect, useMemo, useState } from 'react'
import type { Memory } from '../../core/index.js'
import { type AttachmentPart, loadFile, type Part, partsOf, type ThreadMessage } from '../../prompt/index.js'
import { useStatus } from '../status.js'
import type { Loaded } from './ui-messages.js'

function dataUrlOf(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader()
    reader.onload = () => resolve(reader.result as string)
    reader.onerror = () => reject(reader.error)
    reader.readAsDataURL(file)
  })
}

export async function attachmentOf(file: File | FileUIPart): Promise<AttachmentPart> {
  if ('url' in file) return { type: 'attachment', url: file.url, mediaType: file.mediaType, name: file.filename }
  return {
    type: 'attachment',
    url: await dataUrlOf(file),
    mediaType: file.type || 'application/octet-stream',
    name: file.name,
  }
}

export const storedApartIn = (messages: readonly ThreadMessage[]): Part[] =>
  messages.flatMap(partsOf).filter((part) => 'file' in part && part.file)

/** Reads the files of these messages that are stored apart. One that is out of reach is tried again once connected. */
export function useFiles(memory: Memory | undefined, messages: readonly ThreadMessage[]): Loaded {
  const [read, setRead] = useState<ReadonlyMap<Part, Part>>(new Map())
  const isConnected = useStatus(memory, 'connection') === 'connected'
  useEffect(() => {
    const stored = storedApartIn(messages)
    const controller = new AbortController()
    // What has been erased does not stay here.
    if ([...read.keys()].some((part) => !stored.includes(part)))
      setRead((known) => new Map([...known].filter(([part]) => stored.includes(part))))
    for (const part of memory ? stored.filter((one) => !read.has(one)) : []) {
      loadFile(memory as Memory, part, { signal: controller.signal }).then(
        (whole) => controller.signal.aborted || setRead((known) => new Map(known).set(part, whole)),
        () => {},
      )
    }
    return () => controller.abort()
  }, [memory, messages, isConnected])
  return useMemo(() => (part: Part) => read.get(part) ?? part, [read])
}
