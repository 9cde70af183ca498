// Starts `alp mcp` with the official SDK's client, makes the calls in argv[3], and prints what came
// back. "$name" in an argument is that field of the latest result that had it.
import { createRequire } from "node:module";

const require = createRequire(`${process.argv[2]}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const { ProgressNotificationSchema } = require("@modelcontextprotocol/sdk/types.js");

const client = new Client({ name: "test", version: "0" });
await client.connect(new StdioClientTransport({ command: "alp", args: ["mcp"], env: process.env }));
const tools = (await client.listTools()).tools.map((tool) => tool.name);
// Not `onprogress`, which loses a notification that is read together with the result.
const progress = {};
client.setNotificationHandler(ProgressNotificationSchema, ({ params }) => progress[params.progressToken].push(params.message));
const known = {};
const results = [];
for (const [name, given, abortWhenTold] of JSON.parse(process.argv[3])) {
  const filled = JSON.parse(JSON.stringify(given), (_, value) =>
    typeof value === "string" && value.startsWith("$") ? known[value.slice(1)] : value,
  );
  const progressToken = `call-${results.length}`;
  progress[progressToken] = [];
  const abort = new AbortController();
  const isTold = () => abortWhenTold && progress[progressToken].join().includes(abortWhenTold);
  const watcher = setInterval(() => isTold() && abort.abort(), 20);
  const options = { signal: abort.signal, timeout: 120000 };
  try {
    const result = await client.callTool({ name, arguments: filled, _meta: { progressToken } }, undefined, options);
    const text = result.content[0].text;
    const json = text.startsWith("{") ? JSON.parse(text) : null;
    Object.assign(known, json);
    results.push({ isError: result.isError ?? false, text, json, progress: progress[progressToken] });
  } catch (error) {
    results.push({ thrown: error.message });
  }
  clearInterval(watcher);
}
await client.close();
console.log(JSON.stringify({ tools, results }));
