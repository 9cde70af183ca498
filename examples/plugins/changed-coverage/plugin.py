"""The tests run enough of the changed lines, by the LCOV report that a check itself wrote."""

import json

import wit_world
from wit_world.imports import facts, work
from wit_world.imports.judging import Finding, Judgement, Verdict


def hits_by_file(reports: list[str]) -> dict[str, dict[int, int]]:
    files: dict[str, dict[int, int]] = {}
    hits: dict[int, int] = {}
    for line in "\n".join(reports).splitlines():
        key, _, value = line.partition(":")
        if key == "SF":
            hits = files.setdefault(value.removeprefix("./"), {})
        elif key == "DA":
            number, count = (int(field) for field in value.split(",")[:2])
            hits[number] = hits.get(number, 0) + count
    return files


def hits_of(path: str, files: dict[str, dict[int, int]]) -> dict[int, int] | None:
    absolute = [
        name for name in files if name.startswith("/") and name.endswith(f"/{path}")
    ]
    return files.get(path if path in files else min(absolute, key=len, default=""))


class WitWorld(wit_world.WitWorld):
    def evaluate(self, config: str) -> Judgement:
        settings = json.loads(config)
        reports = [
            (file.content or b"").decode() for file in work.artifacts(settings["check"])
        ]
        if not reports:
            problem = Finding(
                None, None, f"the check `{settings['check']}` left no artifact"
            )
            return Judgement(Verdict.UNKNOWN, [problem])
        files, total, missed = hits_by_file(reports), 0, []
        for change in facts.changes():
            added = [line.number for line in facts.diff(change.path).added]
            hits = hits_of(change.path, files)
            if hits is None and change.path.endswith(tuple(settings["endings"])):
                hits = dict.fromkeys(added, 0)
            for number in added:
                if hits and number in hits:
                    total += 1
                    if not hits[number]:
                        missed.append(
                            Finding(change.path, number, "no test runs this line")
                        )
        if 100 * (total - len(missed)) >= settings["percent"] * total:
            return Judgement(Verdict.PASS, [])
        return Judgement(Verdict.FAIL, missed)
