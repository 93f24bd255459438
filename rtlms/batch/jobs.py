"""One pair's replay, as any process or machine that sees the same files can do it.

Numba and the filters are imported where they run, so the process that hands out jobs stays light.
"""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rtlms.batch.pairs import Pair
from rtlms.errors import RtlmsError, UsageError
from rtlms.filters.registry import load_algorithm
from rtlms.reports.wording import COMPILING
from rtlms.runs import storage
from rtlms.settings import Settings
from rtlms.sources.files.selection import Selection

RUNS = "runs"
#: Written into a run folder last, so it marks the pair as done. It says how the run was made.
RECEIPT = "batch.json"


@dataclass(frozen=True)
class Recipe:
    """What all of a batch's jobs share. The folders are absolute."""

    corpus: Path
    output: Path
    settings: Settings
    selection: Selection
    residuals: bool = False
    processed: str | None = None  # as `find_pairs` takes it

    def options(self) -> Any:
        """What decides a run's content, as it reads back from JSON."""
        chosen = asdict(self.settings) | asdict(self.selection) | {"residuals": self.residuals}
        chosen |= {"processed": self.processed} if self.processed else {}
        return json.loads(json.dumps(chosen))


@dataclass(frozen=True)
class Result:
    pair: Pair
    summary: dict[str, Any] | None = None
    error: str | None = None


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    pair: Pair

    @property
    def files(self) -> list[Path]:
        files = dict.fromkeys((self.pair.reference, self.pair.mic))
        return [self.recipe.corpus / file for file in files if file]

    @property
    def processed(self) -> Path | None:
        return self.pair.processed and self.recipe.corpus / self.pair.processed

    @property
    def folder(self) -> Path:
        return self.recipe.output / run_name(self.pair)

    def stamp(self) -> list[list[int]]:
        """Each file's size and time of change. A file that cannot be found has none."""
        stats = [file.stat() for file in (*self.files, self.processed) if file and file.exists()]
        return [[stat.st_size, stat.st_mtime_ns] for stat in stats]

    def earlier_result(self) -> Result | None:
        """What an earlier batch made of these very files, if it finished them."""
        try:
            receipt = json.loads((self.folder / RECEIPT).read_bytes())
            summary = json.loads(storage.newest(self.folder, storage.SUMMARY).read_bytes())
            version = json.loads((self.folder / storage.INFO).read_bytes())["format_version"]
        except (OSError, ValueError):
            return None
        ours, theirs = self.recipe.options(), receipt["options"]
        if changed := [key for key, value in ours.items() if theirs.get(key, value) != value]:
            raise UsageError(
                f"{self.recipe.output} holds runs made with another {', '.join(changed)}, which "
                "are never overwritten.\n"
                "Repeat the earlier options, or choose a new folder with -o."
            )
        if receipt["stamp"] == self.stamp():
            # The ERLE of version 1 covers the last seconds, and cannot be ranked with the others.
            whole = version > 1 and (self.folder / storage.REPORT).exists()
            return Result(self.pair, summary) if whole else None
        if receipt["corpus"] != str(self.recipe.corpus):
            raise UsageError(
                f"{self.recipe.output} holds runs of other files, from {receipt['corpus']}, which "
                "are never overwritten.\nChoose a new folder with -o."
            )
        return None


def run_name(pair: Pair) -> str:
    """A pair's run folder, from the batch's folder. It keeps the suffix, which makes it unique."""
    return f"{RUNS}/{pair.mic and pair.mic.as_posix()}.run"


def prepare(settings: Settings, tell: Callable[[str], None] | None = None) -> None:
    """Load the filter. Settings that no pair could use are refused here, once."""
    from rtlms.dsp.jit import on_compile
    from rtlms.identifier import warm_up

    load_algorithm(settings.algorithm)
    with on_compile(lambda: tell and tell(COMPILING)):
        warm_up(settings)


def run(job: Job, threads: int = 1) -> Result:
    """Replay the pair, with so many threads for its microphones, and write its report.

    Whatever goes wrong with it is its result, so that the others go on.
    """
    from rtlms.batch.drawing import DrawnPictures
    from rtlms.filters.room import filter as room_filter
    from rtlms.reports.run_page import quick_page
    from rtlms.runs import load_run
    from rtlms.runs.encoding import json_document
    from rtlms.sources.files.source import FileSource
    from rtlms.worker.replay import replay

    recipe, room_filter.THREADS = job.recipe, threads
    try:
        load_algorithm(recipe.settings.algorithm)
        receipt = {"corpus": recipe.corpus, "stamp": job.stamp(), "options": recipe.options()}
        source = FileSource(job.files, recipe.selection, job.processed)
        _clear(job.folder)
        pictures, kept = DrawnPictures(source.samplerate), storage.Storage(recipe.residuals)
        summary = replay(source, job.folder, recipe.settings, kept, pictures)
        (job.folder / storage.REPORT).write_bytes(quick_page(load_run(job.folder), pictures))
        (job.folder / RECEIPT).write_bytes(json_document(receipt))
    except (RtlmsError, OSError) as error:
        return Result(job.pair, error=str(error))
    except Exception as error:
        return Result(job.pair, error=f"rtlms failed, through no fault of yours: {error!r}")
    return Result(job.pair, summary)


def _clear(folder: Path) -> None:
    """Remove a run that is unfinished or out of date, and nothing that a user has put beside it."""
    (folder / RECEIPT).unlink(missing_ok=True)
    shutil.rmtree(folder / storage.PATHS, ignore_errors=True)
    for name in set(storage.NAMES) - {storage.PATHS}:
        for file in storage.find_parts(folder, name).values():
            file.unlink()
