"""Lists of channels as people type them. Imports nothing heavy, so `--help` stays quick."""

import re

from rtlms.errors import UsageError


def parse_channels(text: str | None) -> tuple[int, ...] | None:
    """Channel numbers from text such as `1,2` or `1-4,7`."""
    if text is None:
        return None
    channels: list[int] = []
    for item in re.sub(r"\s*-\s*", "-", text).replace(",", " ").split() or [""]:
        match = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", item)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
            raise UsageError(
                f"'{text}' is not a list of channels.\nCount them from 1, as in 1,2 or 1-4."
            )
        channels += range(int(match[1]), int(match[2] or match[1]) + 1)
    if len(set(channels)) < len(channels):
        raise UsageError(f"'{text}' names a channel twice.\nGive each one once.")
    return tuple(channels)


def channels_text(channels: tuple[int, ...] | None) -> str:
    return ",".join(map(str, channels or ()))
