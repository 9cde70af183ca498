// Reads a file whose lines are `TODO id title` or `DONE id title`.

/** @typedef {import("alp:plugin/backlog-items@0.1.2").Listing} Listing */

const TASK = /^(TODO|DONE) (\S+) (.*\S)/;

/** @returns {string[]} */
export function formats() {
  return ["lines that start with TODO or DONE"];
}

/**
 * @param {import("alp:plugin/backlog-items@0.1.2").Source} source
 * @param {string} config
 * @returns {Listing | undefined}
 */
export function listTasks({ path, isDirectory, files }, config) {
  if (isDirectory || !path.endsWith(JSON.parse(config).ending)) return undefined;
  /** @type {Listing} */
  const listing = { tasks: [], warnings: [], references: [] };
  for (const [index, text] of linesOf(files[0].content).entries()) {
    const [, word, id, title] = TASK.exec(text) ?? [];
    const line = index + 1;
    if (word) {
      listing.tasks.push({
        id,
        key: id,
        title,
        goal: "",
        context: "",
        needs: [],
        parts: [],
        criteria: [],
        checks: [],
        paths: [],
        closes: undefined,
        state: word === "DONE" ? "done" : "open",
        path,
        line,
      });
    } else if (text.trim()) {
      listing.warnings.push({ path, line, message: "this is no task" });
    }
  }
  return listing;
}

/**
 * @param {import("alp:plugin/backlog-items@0.1.2").SourceFile} file
 * @param {string} key
 * @returns {Uint8Array | undefined}
 */
export function markDone(file, key) {
  const lines = linesOf(file.content);
  const index = lines.findIndex((text) => TASK.exec(text)?.[2] === key);
  if (index < 0) return undefined;
  lines[index] = `DONE${lines[index].slice(4)}`;
  return new TextEncoder().encode(lines.join("\n"));
}

/** @param {Uint8Array} content */
function linesOf(content) {
  return new TextDecoder().decode(content).split("\n");
}
