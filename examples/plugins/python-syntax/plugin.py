"""Every changed Python file parses and calls no debugger."""

import ast
import json

import wit_world
from wit_world.imports import facts
from wit_world.imports.judging import Finding, Judgement, Verdict


def findings_in(path: str, source: bytes, forbidden: list[str]) -> list[Finding]:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        return [Finding(path, error.lineno, error.msg)]
    findings = []
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name in forbidden:
                findings.append(Finding(path, node.lineno, f"calls {name}()"))
    return findings


class WitWorld(wit_world.WitWorld):
    def evaluate(self, config: str) -> Judgement:
        forbidden = json.loads(config)["forbidden_calls"]
        findings = []
        for change in facts.changes():
            if change.path.endswith(".py"):
                source = facts.read(change.path, facts.Side.AFTER) or b""
                findings += findings_in(change.path, source, forbidden)
        return Judgement(Verdict.FAIL if findings else Verdict.PASS, findings)
