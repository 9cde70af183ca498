"""Text in columns."""


def pad(text: str, width: int) -> str:
    return text + " " * (width - len(text))
