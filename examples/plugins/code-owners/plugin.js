// A change to what CODEOWNERS gives to someone else needs a person.

import { entries, getAssignment, needsPerson, readFromRoot } from "alp:plugin/work@0.1.2";

const PLACES = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];
/** @type {Record<string, string>} */
const WILDCARDS = { "**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]" };

/** @param {string} pattern */
function compile(pattern) {
  const start = pattern.slice(0, -1).includes("/") ? "^" : "(^|/)";
  const end = pattern.endsWith("/") ? "/" : pattern.endsWith("/*") ? "$" : "(/|$)";
  const body = pattern
    .replace(/^\/|\/$/g, "")
    .replace(/\*\*\/|\*\*|[^\w/]/g, (sign) => WILDCARDS[sign] ?? `\\${sign}`);
  return new RegExp(start + body + end);
}

// From before the work, so that a worker cannot give itself a path. The last rule that matches wins.
function rules() {
  const bytes = PLACES.map((path) => readFromRoot(path, "before")).find(Boolean);
  const lines = bytes ? new TextDecoder().decode(bytes).split("\n") : [];
  return lines
    .map((line) => line.split("#")[0].trim().split(/\s+/))
    .filter(([pattern]) => pattern)
    .map(([pattern, ...owners]) => ({ pattern: compile(pattern), owners }))
    .reverse();
}

/**
 * @param {string} config
 * @returns {import("alp:plugin/judging@0.1.2").Judgement}
 */
export function evaluate(config) {
  const { acting_for, free_branches } = JSON.parse(config);
  const { role, goal, branch } = getAssignment();
  const known = free_branches.includes(branch) ? [] : rules();
  const findings = [];
  for (const entry of entries()) {
    const owners = known.find((rule) => rule.pattern.test(entry.path))?.owners ?? [];
    if (owners.length && !owners.some((owner) => acting_for.includes(owner))) {
      const how = entry.renamedFrom ? `moved ${entry.renamedFrom} to` : entry.after ? `wrote the ${entry.after}` : "deleted";
      const why = goal.split("\n")[0];
      findings.push({ message: `${owners.join(" or ")} must agree: ${role} ${how} ${entry.path}, for "${why}"` });
    }
  }
  if (findings.length) needsPerson();
  return { verdict: findings.length ? "unknown" : "pass", findings };
}
