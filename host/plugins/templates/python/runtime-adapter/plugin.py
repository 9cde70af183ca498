"""Runs a CLI that reads its task on stdin and prints plain text."""

# Import everything here at the top: only modules loaded at build time are in the component.
import json

import wit_world
from componentize_py_types import Err
from wit_world.imports.conversing import (
    Endpoint,
    Report_Endpoint,
    Secret_Variable,
    send,
)
from wit_world.imports.events import (
    Event,
    Event_Failure,
    Event_Text,
    Failure,
    FailureKind,
    Source,
)
from wit_world.imports.launching import Description, LaunchPlan, LaunchRequest, UserFile

EXECUTABLE = "{{name}}"


class WitWorld(wit_world.WitWorld):
    def describe(self) -> Description:
        return Description(
            executable=EXECUTABLE,
            version_arguments=[],
            tested_version=None,
            install_hint=f"put `{EXECUTABLE}` on PATH",
            variables=[],
            secret_variables=[],
            login_paths=[],
            runs_commands=False,
        )

    def wanted_files(self, request: LaunchRequest) -> list[str]:
        return []

    def launch(self, request: LaunchRequest, files: list[UserFile]) -> LaunchPlan:
        if request.interactive:
            raise Err("it has no interactive mode")
        config = json.loads(request.config)
        key = Secret_Variable(config["key_variable"])
        send(Report_Endpoint(Endpoint(config["url"], key, "authorization")))
        arguments = config["arguments"]
        if request.model:
            arguments += ["--model", request.model]
        return LaunchPlan(
            arguments=arguments,
            stdin=f"{request.instructions}\n\n{request.prompt}".lstrip(),
            set_variables=[],
            unset_variables=[],
            state_files=[],
            login=None,
            masked_paths=[],
            transcript_glob=None,
            warnings=[],
        )

    def read(self, source: Source, lines: list[str]) -> list[Event]:
        events: list[Event] = []
        for line in lines:
            if source == Source.STDOUT:
                events.append(Event_Text(line))
            elif source == Source.STDERR and "not logged in" in line:
                events.append(Event_Failure(Failure(FailureKind.AUTH, line)))
        return events

    def finish(self, exit_code: int | None) -> list[Event]:
        return []
