"""Fails a change that adds a forbidden word."""

# Import everything here at the top: only modules loaded at build time are in the component.
import json

import wit_world
from wit_world.imports import facts
from wit_world.imports.judging import Finding, Judgement, Verdict


class WitWorld(wit_world.WitWorld):
    def evaluate(self, config: str) -> Judgement:
        forbidden = json.loads(config)["forbidden"]
        findings = [
            Finding(change.path, line.number, f"adds `{word}`")
            for change in facts.changes()
            for line in facts.diff(change.path).added
            for word in forbidden
            if word in line.text
        ]
        return Judgement(Verdict.FAIL if findings else Verdict.PASS, findings)
