// A reporter for `node --test`: one line of JSON for each test.
import { appendFileSync } from "node:fs";

export default async function* report(events) {
  const keep = (text) => appendFileSync(`${process.env.ALP_TRIAL}/out/${process.pid}.node`, text);
  keep("");
  for await (const { type, data } of events) {
    if ((type === "test:pass" || type === "test:fail") && data.details?.type !== "suite") {
      const status = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
      const why = String(data.details?.error?.message ?? "");
      keep(`${JSON.stringify({ name: data.name, file: data.file, status, why })}\n`);
    }
  }
  yield "";
}
