"""Prints host/model/src/prices.txt from the installed release of genai-prices."""

import re
from fnmatch import fnmatchcase
from importlib import import_module
from importlib.metadata import version
from typing import Any

# Each vendor's own models. Those that it only hosts have looser names, and other prices.
FAMILIES = {
    "anthropic": "claude",
    "google": "gemini",
    "openai": "gpt-[4-9]|codex|o[0-9]",
    "x-ai": "grok",
}
KINDS = ["input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok"]
NOT_SPEECH = r"^(?!.*-[tT][tT][sS](?:$|-))"
HEADER = """\
# Made by scripts/prices.py from genai-prices {} (https://github.com/pydantic/genai-prices),
# under the MIT licence, copyright Pydantic Services Inc.
#
# A model's line has its names: `*` is any text, `#` is a digit, and `!` leaves a name out. The first model that matches counts.
# Each line under it has dollars for a million tokens: input, output, cache read, cache write. Those after `above N` hold
# for a request with more input than that, and those after `from DAY` hold from that day."""


def of_regex(regex: str) -> list[str]:
    if regex == NOT_SPEECH:
        return ["!*-tts", "!*-tts-*"]
    name = regex.removeprefix("^").replace(r"\.", ".")
    name = re.sub(r"\\d(?:\{(\d)\})?", lambda it: "#" * int(it[1] or 1), name)
    name = name[:-1] if name.endswith("$") else name + "*"
    names = sorted({name.replace("[-@]", mark) for mark in "-@"})
    if not all(re.fullmatch(r"[\w.#*@/-]+", name) for name in names):
        raise ValueError(f"cannot write {regex} as a name")
    return names


def names_of(clause: Any) -> list[str]:
    ((kind, value),) = vars(clause).items()
    if kind == "regex":
        return of_regex(value)
    if kind in ("or_", "and_"):
        parts = [names_of(part) for part in value]
        if kind == "and_" and any(part[0][0] != "!" for part in parts[1:]):
            raise ValueError(f"cannot write {clause} as names")
        return [name for part in parts for name in part]
    forms = {"equals": "{}", "starts_with": "{}*", "ends_with": "*{}"}
    return [{**forms, "contains": "*{}*"}[kind].format(value.lower())]


def rates_of(prices: Any) -> str:
    rates = [getattr(prices, kind, None) for kind in KINDS]
    rates = [prices.input_mtok if rate is None else rate for rate in rates]

    def above(tokens: int) -> str:
        def one(rate: Any) -> float:
            passed = [it for it in getattr(rate, "tiers", []) if it.start <= tokens]
            return float(passed[-1].price if passed else getattr(rate, "base", rate))

        return " ".join(f"{one(rate):g}" for rate in rates)

    starts = {tier.start for rate in rates for tier in getattr(rate, "tiers", [])}
    return " ".join([above(0), *(f"above {n} {above(n)}" for n in sorted(starts))])


def lines_of(model: Any) -> list[str]:
    dated = [("", model.prices)]
    if isinstance(model.prices, list):
        dated = [
            (f"from {it.constraint.start_date} " if it.constraint else "", it.prices)
            for it in model.prices
        ]
    if any(getattr(it, kind, None) is None for _, it in dated for kind in KINDS[:2]):
        return []
    return [f"  {day}{rates_of(prices)}" for day, prices in dated]


def matches(names: list[str], model: str) -> bool:
    hits = [n for n in names if fnmatchcase(model, n.lstrip("!").replace("#", "[0-9]"))]
    return bool(hits) and all(name[0] != "!" for name in hits)


def main() -> None:
    print(HEADER.format(version("genai-prices")))
    for provider in import_module("genai_prices.data").providers:
        family = FAMILIES.get(provider.id)
        for model in provider.models:
            if not family or not re.match(family, model.id):
                continue
            # A bare name has lost its provider's prefix.
            names = [n for n in dict.fromkeys(names_of(model.match)) if "/" not in n]
            for other in provider.models:
                if "/" not in other.id and (
                    matches(names, other.id.lower()) != model.is_match(other.id)
                ):
                    raise ValueError(f"{names} and the source differ on {other.id}")
            if names:
                print(" ".join(names), *lines_of(model), sep="\n")


if __name__ == "__main__":
    main()
