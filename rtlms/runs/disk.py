"""Writing, syncing, replacing and deleting files, in the ways that each system needs.

Windows neither replaces nor deletes a file that another program has open, and says so with
`PermissionError`. Most such programs still let it be written over.
"""

import itertools
import os
import sys
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path

from rtlms.runs.storage import find_parts, part_name, stand_in_name

#: A virus scanner or a program that polls the result lets go of a file within this time.
BRIEF_HOLD_S = 0.1
_TRIES = 5


def write_all(file: FileIO, data: bytes | memoryview) -> None:
    """Write without a buffer, so that a kill loses nothing and a full disk shows at once."""
    rest = memoryview(data).cast("B")
    while rest:
        rest = rest[file.write(rest) :]


def sync(descriptor: int) -> None:
    """Return once a file would outlast a power cut."""
    if sys.platform == "darwin":
        import fcntl

        # There `fsync` leaves the data in the drive's cache. Network disks offer nothing more.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Sync the names in a folder, where that can be done: not on Windows, nor on some shares."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


def delete(path: Path) -> bool:
    """False if another program holds the file."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        return False
    return True


def replace_file(path: Path, data: bytes, durable: bool, insist: bool = True) -> bool:
    """Give `path` this content at one stroke. False if it is held, and so left as it was.

    To `insist` is to write over a held file, although its holder may then see half of each.
    """
    draft = path.with_name(f".{path.name}.tmp")
    try:
        for _ in range(_TRIES):
            with suppress(PermissionError):
                _write(FileIO(draft, "w"), data, durable)
                draft.replace(path)
                return True
            time.sleep(BRIEF_HOLD_S / _TRIES)
    finally:
        delete(draft)
    if not path.exists():  # it is the draft that is held, or else this raises the true cause
        _write(FileIO(path, "x"), data, durable)
        return True
    if insist:
        try:
            file = FileIO(path, "w")
        except OSError:  # one that is mapped into memory gives EINVAL
            return False
        _write(file, data, durable)
    return insist


def replace_or_stand_in(path: Path, data: bytes, durable: bool, insist: bool) -> Path:
    """Replace a file or, while it is held, a numbered stand-in. Returns the one that was written.

    None with a higher number is left, so the highest is always the newest.
    """
    name = stand_in_name(path.name)
    for number in itertools.count():
        place = path.with_name(part_name(name, number)) if number else path
        if replace_file(place, data, durable, insist):
            others = find_parts(path.parent, name).items()
            held = [other for other, file in others if other != number and not delete(file)]
            if max(held, default=0) <= number:
                break
    return place


def _write(file: FileIO, data: bytes, durable: bool) -> None:
    with file:
        write_all(file, data)
        if durable:
            sync(file.fileno())
