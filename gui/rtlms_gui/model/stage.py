"""What the user has put on view, and the scene that is made of it for each frame."""

from collections.abc import Iterator
from dataclasses import replace

from rtlms_gui import theme
from rtlms_gui.model.analyst import Analyst, Needs
from rtlms_gui.model.history import History, Moment
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.model.wording import describe, path_name


class Stage:
    def __init__(self) -> None:
        self.history: History | None = None
        self.stored: list[Trace] = []
        #: The moment that the user clicked, or None while the present is shown.
        self.inspected: Moment | None = None
        self._stored_count = 0
        self._analyst = Analyst()

    def begin(self, history: History | None) -> None:
        """Turn to another run. The stored traces stay, to be compared with it."""
        self.history, self.inspected = history, None
        self._analyst.clear()

    def inspect(self, time_s: float | None) -> None:
        """Show the path as it was at this time, or with None the latest. May raise `RtlmsError`."""
        self.inspected = None
        if self.history and time_s is not None:
            self.inspected = self.history.moment_at(time_s)

    def store(self, trace: Trace | None) -> None:
        """Keep a trace on the plots. Beyond the last colour, the oldest makes way."""
        if trace:
            colour = theme.STORED[self._stored_count % len(theme.STORED)]
            self._stored_count += 1
            name = f"Stored {self._stored_count}"
            kept = replace(trace, name=name, colour=colour, role="stored", live=False)
            self.stored = [*self.stored, kept][-len(theme.STORED) :]

    def clear_stored(self) -> None:
        self.stored, self._stored_count = [], 0

    def scene(
        self,
        latest: Moment | None,
        path: tuple[int, int],
        all_mics: bool,
        needs: Needs,
        span_s: float | None,
        idle: str,
    ) -> Scene:
        """The scene around `path`, which is the chosen microphone and reference."""
        moment = self.inspected or latest
        traces = (*self.stored, *_traces(moment, *path, all_mics)) if moment else ()
        truth = moment.truth if moment else None
        self._analyst.ask(traces, truth, needs)
        compared = latest.compared if latest else None
        return Scene(
            self.history,
            traces,
            truth,
            self._analyst.results,
            self.inspected.time_s if self.inspected else None,
            describe(compared.settings.algorithm).title if compared else None,
            span_s,
            "" if moment else idle,
            bool(moment and moment.final and self.history and self.history.has_whole_run_figures),
        )


def _traces(moment: Moment, chosen: int, reference: int, all_mics: bool) -> Iterator[Trace]:
    snapshot, live = moment.snapshot, not moment.final
    mics, references, _ = snapshot.path.shape
    for mic in range(mics, 0, -1):
        if all_mics and mic != chosen:
            name = path_name(mic, reference, references)
            yield Trace(name, theme.mic_colour(mic), "other", snapshot, mic, reference, live)
    if moment.compared:
        name = describe(moment.compared.settings.algorithm).title
        yield Trace(name, theme.COMPARED, "compared", moment.compared, chosen, reference, live)
    name = path_name(chosen, reference, references)
    yield Trace(name, theme.mic_colour(chosen), "chosen", snapshot, chosen, reference, live)
