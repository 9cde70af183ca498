// A `console` that writes to WASI's stderr. The one that jco supplies needs a Node host.

import { getStderr } from "wasi:cli/stderr@0.2.12";

/** WASI takes no more than this in one blocking write. */
const CHUNK_BYTES = 4096;

/** @param {unknown} value */
function show(value) {
  if (typeof value !== "object" || value instanceof Error) return String(value);
  return JSON.stringify(value, (_, part) => (typeof part === "bigint" ? Number(part) : part));
}

/** @type {ReturnType<typeof getStderr> | undefined} */
let stderr;

/** @param {unknown[]} values */
function log(...values) {
  try {
    const bytes = new TextEncoder().encode(`${values.map(show).join(" ")}\n`);
    stderr ??= getStderr();
    for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
      stderr.blockingWriteAndFlush(bytes.slice(start, start + CHUNK_BYTES));
    }
  } catch {
    // Printing must not change a verdict, even when the host has kept all that it will.
  }
}

export default { log, info: log, debug: log, warn: log, error: log };
