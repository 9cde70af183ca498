// Loaded into every Node process. Where it finds itself in a test runner, it asks for a report and selects the tests.
const { existsSync, readFileSync } = require("node:fs");
const { basename } = require("node:path");

const program = process.argv[1] ?? "";
const report = `${process.env.ALP_TRIAL}/out/${process.pid}.json`;
const file = `${process.env.ALP_TRIAL}/node.select`;
const selection = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : null;
const escape = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const has = (option) => [...process.execArgv, ...process.argv].some((word) => option.test(word));

// A pattern of the command's own stands.
const byName = (option) =>
  selection?.names && !has(/^(-t|--testNamePattern|--test-name-pattern)(=|$)/)
    ? [`${option}=(^| )(${selection.names.map(escape).join("|")})$`]
    : [];
const narrowing = (byFile) => [
  ...byFile,
  ...byName("--testNamePattern"),
  ...(has(/^--passWithNoTests/) ? [] : ["--passWithNoTests"]),
];

// Jest's filter. Version 30 wants paths, and earlier ones want objects.
module.exports = (paths) => ({
  filtered: paths.filter((path) => selection.files.includes(basename(path))).flatMap((test) => [test, { test }]),
});

if (require("node:worker_threads").isMainThread) {
  const more = [];
  if (/(^|\/)jest(\.js)?$/.test(program)) {
    more.push("--json", `--outputFile=${report}`);
    if (selection) more.push(...narrowing(has(/^--filter/) ? [] : [`--filter=${__filename}`]));
  } else if (/(^|\/)vitest(\.mjs)?$/.test(program)) {
    more.push("--reporter=default", "--reporter=json", `--outputFile.json=${report}`);
    if (selection) more.push(...narrowing(selection.others.map((name) => `--exclude=**/${name}`)));
  } else if (process.execArgv.includes("--test")) {
    // Node hands its own options on to the process of each test file.
    process.execArgv.push(...byName("--test-name-pattern"));
  } else if (selection && process.env.NODE_TEST_CONTEXT && !process.env.ALP_TRIAL_IN_TEST) {
    if (selection.others.includes(basename(program))) process.exit(0);
    process.env.ALP_TRIAL_IN_TEST = "1";
  }
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...more);
}
