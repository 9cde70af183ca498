"""Numbers of bytes, for people."""


def size(count: int) -> str:
    return f"{count} B"
