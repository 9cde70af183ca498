"""Lets every sandbox write one tool's caches."""

# Import everything here at the top: only modules loaded at build time are in the component.
import json

import wit_world
from componentize_py_types import Err
from wit_world.imports.presets import Preset

PRESET = "{{name}}"


class WitWorld(wit_world.WitWorld):
    def names(self, config: str) -> list[str]:
        return [PRESET]

    def resolve(self, name: str, config: str) -> Preset:
        if name != PRESET:
            raise Err(f"there is no preset `{name}`")
        return Preset(
            name=name,
            caches=json.loads(config)["caches"],
            read_only=[],
            build_directories=[],
            variables=[],
            kept_variables=[],
            markers=[],
        )
