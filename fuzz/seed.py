#!/usr/bin/env python3
"""Writes a target's first inputs and its dictionary, both taken from the project's own tests.

usage: seed.py TARGET CORPUS_DIRECTORY DICTIONARY_FILE
"""

import contextlib
import hashlib
import re
import ssl
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = {
    "streams": ["runtime-adapters/**/*.rs"],
    "trailer": [
        "host/model/src/evidence/outcome.rs",
        "host/model/src/evidence/redact.rs",
        "host/model/src/gate/review.rs",
    ],
    "lint": ["host/model/src/gate/lint.rs", "host/model/src/gate/lint/*.rs"],
    "proxy": ["host/proxy/src/*.rs", "host/model/src/network.rs"],
    "tamper": ["policies/tamper/src/**/*.rs", "policies/secrets/src/*.rs"],
}


def strings(target: str) -> Iterator[str]:
    literal = re.compile(r'''r(#+)"(.*?)"\1|'\\?"'|"((?:[^"\\]|\\.)*)"''', re.DOTALL)
    for pattern in SOURCES[target]:
        for file in ROOT.glob(pattern):
            for _, raw, plain in literal.findall(file.read_text()):
                yield raw or plain.replace("\\n", "\n").replace('\\"', '"')


def patches() -> Iterator[str]:
    """Each file of the tamper corpus, and each edit to it in its place."""
    for file in ROOT.glob("policies/tamper/tests/corpus/*/*.txt"):
        head, *sections = ("\n" + file.read_text()).split("\n=== ")
        project: dict[str, str] = {}
        for section in sections:
            header, _, body = section.partition("\n")
            if header.startswith("file "):
                project[header.removeprefix("file ")] = body
                continue
            command = " && ".join(re.findall(r"^\$ (.*)", body + head, re.MULTILINE))
            for edit in ("\n" + body).split("\n@ ")[1:]:
                path, *lines = edit.split("\n")
                old = "\n".join(line[1:] for line in lines if not line.startswith("+"))
                diff = "\n".join(line.removeprefix(" ") for line in lines)
                content = project.get(path, "")
                patched = content.replace(old, diff, 1) if old else f"{content}\n{diff}"
                yield f"{path}\n{command}\n{patched}"


def packets() -> set[bytes]:
    """A TLS greeting and a DNS question."""
    sent = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(
        ssl.MemoryBIO(), sent, server_hostname="example.com"
    )
    with contextlib.suppress(ssl.SSLWantReadError):
        client.do_handshake()
    return {sent.read(), b"id\1\0\0\1\0\0\0\0\0\0\7example\3com\0\0\1\0\1"}


def main(target: str, corpus: Path, dictionary: Path) -> None:
    corpus.mkdir(parents=True, exist_ok=True)
    found = {text.encode() for text in strings(target)}
    seeds = {text.encode() for text in patches()} if target == "tamper" else found
    for seed in seeds | (packets() if target == "proxy" else set()):
        (corpus / hashlib.sha256(seed).hexdigest()).write_bytes(seed)
    words = [word for word in found if 0 < len(word) <= 32] + [b"18446744073709551615"]
    dictionary.write_text(
        "".join('"\\x' + word.hex(" ").replace(" ", "\\x") + '"\n' for word in words)
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
