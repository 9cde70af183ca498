"""Reads a file whose lines are `TODO id title` or `DONE id title`."""

# Import everything here at the top: only modules loaded at build time are in the component.
import json
import re

import wit_world
from wit_world.imports import backlog_items
from wit_world.imports.backlog_items import Listing, Source, SourceFile, State, Task

TASK = re.compile(r"(TODO|DONE) (\S+) (.*\S)")


class WitWorld(wit_world.WitWorld):
    def formats(self) -> list[str]:
        return ["lines that start with TODO or DONE"]

    def list_tasks(self, source: Source, config: str) -> Listing | None:
        if source.is_directory or not source.path.endswith(
            json.loads(config)["ending"]
        ):
            return None
        listing = Listing(tasks=[], warnings=[], references=[])
        for line, text in enumerate(source.files[0].content.decode().split("\n"), 1):
            if found := TASK.match(text):
                task = Task(
                    id=found[2],
                    key=found[2],
                    title=found[3],
                    goal="",
                    context="",
                    needs=[],
                    parts=[],
                    criteria=[],
                    checks=[],
                    paths=[],
                    closes=None,
                    state=State.DONE if found[1] == "DONE" else State.OPEN,
                    path=source.path,
                    line=line,
                )
                listing.tasks.append(task)
            elif text.strip():
                listing.warnings.append(
                    backlog_items.Warning(source.path, line, "this is no task")
                )
        return listing

    def mark_done(
        self, file: SourceFile, key: str, time: str, config: str
    ) -> bytes | None:
        lines = file.content.decode().split("\n")
        for index, text in enumerate(lines):
            if (found := TASK.match(text)) and found[2] == key:
                lines[index] = "DONE" + text[4:]
                return "\n".join(lines).encode()
        return None
