"""Lengths of time, as people type them."""

import re

UNITS = {"s": 1, "m": 60, "h": 3600}


def seconds(text: str) -> int:
    parts = re.findall(r"(\d+)([smh])", text)
    return sum(int(count) * UNITS[unit] for count, unit in parts)
