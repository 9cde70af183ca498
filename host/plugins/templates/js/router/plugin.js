// Refuses a delegation that should have a write scope and has none.

/** @import { Decision, RouteRequest } from "alp:plugin/routing@0.1.2" */

/**
 * @param {RouteRequest} request
 * @param {Decision | undefined} previous
 * @returns {Decision}
 */
export function route(request, previous) {
  const needsScope = JSON.parse(request.config).needs_scope;
  // With no caller, alp is opening a session or only asking about the role.
  if (request.caller && needsScope.includes(request.role) && !request.writeScope.length) {
    const message = `\`${request.role}\` needs a write scope`;
    const hint = "add --write-scope <path>";
    return { tag: "refuse", val: { code: "WRITE_SCOPE_REQUIRED", message, hint } };
  }
  if (!previous) throw "there is no answer to filter";
  return previous;
}
