// Fails a change that adds a forbidden word.

import { changes, diff } from "alp:plugin/facts@0.1.2";

/**
 * @param {string} config
 * @returns {import("alp:plugin/judging@0.1.2").Judgement}
 */
export function evaluate(config) {
  const { forbidden } = JSON.parse(config);
  const findings = [];
  for (const { path } of changes()) {
    for (const line of diff(path).added) {
      for (const word of forbidden) {
        if (line.text.includes(word)) {
          findings.push({ path, line: line.number, message: `adds \`${word}\`` });
        }
      }
    }
  }
  return { verdict: findings.length ? "fail" : "pass", findings };
}
