"""Long computations that can be paused, so that a caller with a deadline may spread them out.

Such a computation is a generator. Before each piece it yields what that piece will cost, counted in
samples through an FFT, which take a few nanoseconds each. The count is never a measured time, so a
run that is spread out by it still repeats exactly.
"""

from collections.abc import Callable, Generator
from functools import update_wrapper
from typing import Generic, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

Work = Generator[float, None, Result]

#: Work on a long signal is cut into pieces of about this many samples.
PIECE = 16_384


def finish(work: Work[Result]) -> Result:
    """Do all of it now."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: Result = end.value
        return result


class Pausable(Generic[Arguments, Result]):
    """Decorates a generator. A call does all of the work, and `in_pieces` lets it be paused."""

    def __init__(self, in_pieces: Callable[Arguments, Work[Result]]) -> None:
        self.in_pieces = in_pieces
        update_wrapper(self, in_pieces)

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return finish(self.in_pieces(*args, **kwargs))


def pieces(count: int, samples_each: int = 1) -> list[slice]:
    """Cut so many items into runs of about `PIECE` samples."""
    step = max(PIECE // samples_each, 1)
    return [slice(at, min(at + step, count)) for at in range(0, count, step)]
