"""Refuses a delegation that should have a write scope and has none."""

# Import everything here at the top: only modules loaded at build time are in the component.
import json

import wit_world
from componentize_py_types import Err
from wit_world.imports.routing import Decision, Decision_Refuse, Refusal, RouteRequest


class WitWorld(wit_world.WitWorld):
    def route(self, request: RouteRequest, previous: Decision | None) -> Decision:
        needs_scope = json.loads(request.config)["needs_scope"]
        # With no caller, alp is opening a session or only asking about the role.
        if request.caller and request.role in needs_scope and not request.write_scope:
            message = f"`{request.role}` needs a write scope"
            hint = "add --write-scope <path>"
            return Decision_Refuse(Refusal("WRITE_SCOPE_REQUIRED", message, hint))
        if previous is None:
            raise Err("there is no answer to filter")
        return previous
