// A change to package.json's dependencies comes with a change to the lock file.

import { changes, read } from "alp:plugin/facts@0.1.2";

const SECTIONS = ["dependencies", "devDependencies", "optionalDependencies"];

/** @param {string} path */
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);

/**
 * @param {string} path
 * @param {"before" | "after"} side
 * @returns {Record<string, string>}
 */
function dependencies(path, side) {
  const bytes = read(path, side);
  const manifest = bytes ? JSON.parse(new TextDecoder().decode(bytes)) : {};
  return Object.assign({}, ...SECTIONS.map((section) => manifest[section]));
}

/**
 * @param {string} config
 * @returns {import("alp:plugin/judging@0.1.2").Judgement}
 */
export function evaluate(config) {
  const { lockfiles } = JSON.parse(config);
  const paths = changes().map((change) => change.path);
  const findings = [];
  if (!paths.some((path) => lockfiles.includes(fileName(path)))) {
    for (const path of paths.filter((path) => fileName(path) === "package.json")) {
      const before = dependencies(path, "before");
      const after = dependencies(path, "after");
      for (const name of Object.keys({ ...before, ...after })) {
        if (before[name] !== after[name]) {
          findings.push({ path, message: `${name} changed, and no lock file did` });
        }
      }
    }
  }
  return { verdict: findings.length ? "fail" : "pass", findings };
}
