"""What the user has put on view, and the scene that is made of it for each frame."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from rtlms.analysis.traces import calibrated
from rtlms.reports.wording import clock
from rtlms.settings import INTERVAL_S, INTERVALS_A_SECOND, Calibration
from rtlms.snapshot import Snapshot
from rtlms_gui import theme
from rtlms_gui.model.analyst import Analyst, Needs
from rtlms_gui.model.history import History
from rtlms_gui.model.moments import Moment
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.model.shelf import Shelf
from rtlms_gui.model.wording import filter_names, path_name


@dataclass(frozen=True)
class Choices:
    """What the window's controls say about the scene."""

    mic: int
    reference: int
    all_mics: bool
    run_shown: bool
    span_s: float | None
    needs: Needs
    calibration: Calibration | None


class Stage:
    def __init__(self, shelf: Shelf) -> None:
        self.history: History | None = None
        #: The time that the user clicked, or None while the present is shown.
        self.inspected_s: float | None = None
        self._shelf = shelf
        self._analyst = Analyst()
        #: Snapshots of the last scene, each with itself under the chosen calibration.
        self._calibrated: list[tuple[Snapshot, Snapshot]] = []

    def begin(self, history: History | None) -> None:
        """Turn to another run. The stored traces stay, to be compared with it."""
        self.history, self.inspected_s = history, None
        self._analyst.clear()

    def inspect(self, time_s: float | None) -> None:
        """Show the end of the interval that is nearest to this time, or with None the latest."""
        self.inspected_s = None
        if self.history and time_s is not None:
            within_s = max(min(time_s, self.history.end_s), INTERVAL_S)
            self.inspected_s = round(within_s * INTERVALS_A_SECOND) / INTERVALS_A_SECOND

    def scene(self, latest: Moment | None, choices: Choices, idle: str, why_inexact: str) -> Scene:
        """Reading a moment from a run folder may raise `RtlmsError`."""
        moment = latest
        if self.history and self.inspected_s is not None:
            moment = self.history.moment_at(self.inspected_s) or latest
        own: tuple[Trace, ...] = ()
        if moment:
            moment = self._under(choices.calibration, moment)
            time_s = moment.time_s if moment.path_s is None else moment.path_s
            ahead_s = self.history.truth_ahead_s(time_s) if self.history else 0
            own = tuple(_traces(moment, choices, ahead_s))
        traces = sorted((*self._shelf.traces, *own), key=lambda each: each.role == "combined")
        truth = moment.truth if moment else None
        self._analyst.ask(tuple(traces), truth, choices.needs)
        path_s = moment.path_s if moment else None
        return Scene(
            history=self.history,
            traces=tuple(traces),
            truth=truth,
            analyses=self._analyst.results,
            latest=latest.snapshot if latest else None,
            inspected_s=self.inspected_s,
            caveat="" if path_s is None else f"The path is that of {clock(path_s, 1)}{why_inexact}",
            compared_name=next((each.name for each in own if each.role == "compared"), None),
            span_s=choices.span_s,
            idle="" if moment else idle,
            whole_run=bool(
                moment and moment.final and self.history and self.history.has_whole_run_figures
            ),
            run_shown=choices.run_shown or not self._shelf.stored,
        )

    def _under(self, calibration: Calibration | None, moment: Moment) -> Moment:
        """A calibration holds for all of the run, also if it is chosen after its end."""
        snapshots = [each for each in (moment.snapshot, moment.compared) if each]
        known = {
            id(old): new for old, new in self._calibrated if new.settings.calibration is calibration
        }
        made = [known.get(id(each)) or calibrated(each, calibration) for each in snapshots]
        self._calibrated = [*zip(snapshots, made, strict=True)]
        return replace(moment, snapshot=made[0], compared=made[1] if moment.compared else None)


def _traces(moment: Moment, choices: Choices, ahead_s: float) -> Iterator[Trace]:
    """Beside a second filter, the chosen path goes by the name of its own."""
    snapshot, live = moment.snapshot, not moment.final
    chosen, reference = choices.mic, choices.reference
    mics, references, _ = snapshot.path.shape
    for mic in range(mics, 0, -1):
        if choices.all_mics and mic != chosen:
            name = path_name(mic, reference, references)
            yield Trace(name, name, theme.mic_colour(mic), "other", snapshot, mic, reference, live)
    slot = name = path_name(chosen, reference, references)
    if second := moment.compared:
        name, other = filter_names(snapshot.settings, second.settings)
        yield Trace("compared", other, theme.COMPARED, "compared", second, chosen, reference, live)
    colour = theme.mic_colour(chosen)
    yield Trace(slot, name, colour, "chosen", snapshot, chosen, reference, live, ahead_s)
