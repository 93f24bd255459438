"""Everything that the views draw in one frame."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from rtlms.analysis.octaves import RoomFigures
from rtlms.analysis.path import PathReading
from rtlms.analysis.response import Response
from rtlms.analysis.truth import TruePath
from rtlms.arrays import Floats
from rtlms.snapshot import Processed, Snapshot
from rtlms_gui.model.history import History

Combination = Literal["sum", "difference", "ratio", "average"]


@dataclass(frozen=True, eq=False)
class Trace:
    """One path of one snapshot: its result. Microphones and references count from 1."""

    #: Which trace this is, from frame to frame. Its name is the user's, and need not be unique.
    slot: str
    name: str
    colour: str
    role: Literal["chosen", "other", "compared", "stored", "combined"]
    snapshot: Snapshot
    mic: int = 1
    reference: int = 1
    #: Whether the views of the filter show its coefficients of that moment, and not the result.
    live: bool = False
    #: How much later the scene's true path holds.
    truth_ahead_s: float = 0.0
    #: The delay that the user has added.
    moved_ms: float = 0.0
    #: What a combined trace is made of.
    how: Combination | None = None
    parts: tuple[Snapshot, ...] = ()

    @property
    def shown(self) -> "Trace":
        """What the views of the filter draw. Figures and exports use the trace itself.

        A sweep's one tone teaches the filter nothing, so then they draw the result too.
        """
        measured = self.snapshot.mics[self.mic - 1].measured
        follows = self.snapshot.coefficients and not (measured and measured.swept)
        return self._momentary if self.live and follows else self

    @cached_property
    def _momentary(self) -> "Trace":
        return replace(self, snapshot=self.snapshot.momentary(), live=False)

    @property
    def is_path(self) -> bool:
        """False for what has a frequency response only. Its snapshot is then its first part's."""
        return self.how not in ("ratio", "average")

    @property
    def path(self) -> tuple[Snapshot, int, int]:
        """The arguments by which the library names a path."""
        return self.snapshot, self.mic, self.reference

    @property
    def taps(self) -> Floats:
        taps: Floats = self.snapshot.path[self.mic - 1, self.reference - 1]
        return taps

    @property
    def opacity(self) -> float:
        return 0.6 if self.role == "other" else 1.0

    @property
    def key(self) -> Hashable:
        """Equal for traces that look the same, as long as both are alive."""
        held = tuple(map(id, (self.snapshot, *self.parts)))
        return self.slot, self.name, self.role, held, self.mic, self.reference, self.live, self.how


@dataclass(frozen=True, eq=False)
class Analysis:
    """What a trace's path says. It may be a moment older than the trace that is drawn."""

    trace: Trace
    reading: PathReading | None = None
    misalignment_db: float | None = None
    octaves: Mapping[int, RoomFigures] | None = None
    response: Response | None = None
    #: At the response's frequencies, on the path's own time axis.
    group_delay_ms: Floats | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    history: History | None = None
    #: In the order of drawing. Of the run's own, the chosen microphone's comes last.
    traces: tuple[Trace, ...] = ()
    truth: TruePath | None = None
    #: By the trace's slot.
    analyses: Mapping[str, Analysis] = field(default_factory=dict)
    #: The run's present or last state, also while an earlier one is shown.
    latest: Snapshot | None = None
    #: The time that the user clicked, or None while the views show the present.
    inspected_s: float | None = None
    #: Why the path is not that of the clicked time, if it is not.
    caveat: str = ""
    #: The algorithm that runs beside the first, if there is one.
    compared_name: str | None = None
    #: How much time the timeline and the waterfall show. None is the whole run.
    span_s: float | None = None
    #: Why there is no run, if there is none.
    idle: str = ""
    #: Whether the traces are the end of a run, with the figures of all of it.
    whole_run: bool = False
    #: False if the user wants only the stored traces on the plots of the path.
    run_shown: bool = True

    def window(self, now_s: float) -> tuple[float, float]:
        """The stretch of time to show when the newest data is from `now_s`."""
        if self.span_s is None:
            return 0.0, max(now_s, (self.history and self.history.duration_s) or 10.0)
        end_s = max(now_s, self.span_s)
        return end_s - self.span_s, end_s

    @property
    def chosen(self) -> Trace | None:
        return next((trace for trace in self.traces if trace.role == "chosen"), None)

    @property
    def audit(self) -> Processed | None:
        """The chosen microphone's latest, whatever moment is shown."""
        chosen = self.chosen
        return self.latest.mics[chosen.mic - 1].processed if self.latest and chosen else None

    @property
    def overlaid(self) -> tuple[Trace, ...]:
        """The traces for the plots of the path."""
        kept = ("stored", "combined")
        return tuple(each for each in self.traces if self.run_shown or each.role in kept)

    @property
    def subject(self) -> Trace | None:
        """What a plot's marks are about: the chosen path if it is shown, or else the last."""
        paths = [each for each in self.overlaid if each.is_path]
        return self.chosen if self.chosen in paths else paths[-1] if paths else None

    @property
    def analysis(self) -> Analysis | None:
        """The chosen trace's."""
        return self.analyses.get(self.chosen.slot) if self.chosen else None

    @property
    def reading(self) -> PathReading | None:
        return self.analysis.reading if self.analysis else None

    @property
    def analysed(self) -> tuple[Analysis, ...]:
        """The analyses of the overlaid traces, in their order."""
        slots = (each.slot for each in self.overlaid)
        return tuple(self.analyses[slot] for slot in slots if slot in self.analyses)
