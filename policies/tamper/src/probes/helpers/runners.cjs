// Loaded into every Node process. It asks Jest and Vitest for a report, where it finds itself in one.
const program = process.argv[1] ?? "";
const report = `${process.env.ALP_TRIAL}/out/${process.pid}.json`;
const more = /(^|\/)jest(\.js)?$/.test(program)
  ? ["--json", `--outputFile=${report}`]
  : /(^|\/)vitest(\.mjs)?$/.test(program)
    ? ["--reporter=default", "--reporter=json", `--outputFile.json=${report}`]
    : [];
if (require("node:worker_threads").isMainThread) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...more);
}
