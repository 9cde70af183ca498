// Runs a CLI that reads its task on stdin and prints plain text.

/** @import { Description, LaunchPlan, LaunchRequest } from "alp:plugin/launching@0.1.2" */
/** @import { Event, Source } from "alp:plugin/events@0.1.2" */

import { send } from "alp:plugin/conversing@0.1.2";

const EXECUTABLE = "{{name}}";

/** @returns {Description} */
export function describe() {
  return {
    executable: EXECUTABLE,
    versionArguments: [],
    installHint: `put \`${EXECUTABLE}\` on PATH`,
    variables: [],
    secretVariables: [],
    loginPaths: [],
    runsCommands: false,
  };
}

/** @returns {string[]} */
export function wantedFiles() {
  return [];
}

/**
 * @param {LaunchRequest} request
 * @returns {LaunchPlan}
 */
export function launch(request) {
  if (request.interactive) throw "it has no interactive mode";
  const config = JSON.parse(request.config);
  send({
    tag: "endpoint",
    val: {
      url: config.url,
      key: { tag: "variable", val: config.key_variable },
      header: "authorization",
    },
  });
  const model = request.model ? ["--model", request.model] : [];
  return {
    arguments: [...config.arguments, ...model],
    stdin: `${request.instructions}\n\n${request.prompt}`.trimStart(),
    setVariables: [],
    unsetVariables: [],
    stateFiles: [],
    maskedPaths: [],
    warnings: [],
  };
}

/**
 * @param {Source} source
 * @param {string[]} lines
 * @returns {Event[]}
 */
export function read(source, lines) {
  if (source === "stdout") return lines.map((line) => ({ tag: "text", val: line }));
  return lines
    .filter((line) => line.includes("not logged in"))
    .map((message) => ({ tag: "failure", val: { kind: "auth", message } }));
}

/** @returns {Event[]} */
export function finish() {
  return [];
}
