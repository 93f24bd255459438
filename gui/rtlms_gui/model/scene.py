"""Everything that the views draw in one frame."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from rtlms.analysis.path import PathReading
from rtlms.analysis.response import Response
from rtlms.analysis.truth import TruePath
from rtlms.arrays import Floats
from rtlms.snapshot import Snapshot
from rtlms_gui.model.history import History


@dataclass(frozen=True, eq=False)
class Trace:
    """One path of one snapshot: its result. Microphones and references count from 1."""

    name: str
    colour: str
    role: Literal["chosen", "other", "compared", "stored"]
    snapshot: Snapshot
    mic: int
    reference: int
    #: Whether the views of the filter show its coefficients of that moment, and not the result.
    live: bool = False

    @property
    def shown(self) -> "Trace":
        """What the views of the filter draw. Figures and exports use the trace itself."""
        return self._momentary if self.live and self.snapshot.coefficients else self

    @cached_property
    def _momentary(self) -> "Trace":
        return replace(self, snapshot=self.snapshot.momentary(), live=False)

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
        return self.name, self.role, id(self.snapshot), self.mic, self.reference, self.live


@dataclass(frozen=True, eq=False)
class Analysis:
    """What a trace's path says. It may be a moment older than the trace that is drawn."""

    trace: Trace
    reading: PathReading | None
    response: Response | None
    misalignment_db: float | None


@dataclass(frozen=True, eq=False)
class Scene:
    history: History | None = None
    #: In the order of drawing: the chosen microphone's comes last.
    traces: tuple[Trace, ...] = ()
    truth: TruePath | None = None
    #: By the trace's name.
    analyses: Mapping[str, Analysis] = field(default_factory=dict)
    #: The time that the user clicked, or None while the views show the present.
    inspected_s: float | None = None
    #: The algorithm that runs beside the first, if there is one.
    compared_name: str | None = None
    #: How much time the timeline and the waterfall show. None is the whole run.
    span_s: float | None = None
    #: Why there are no traces, if there are none.
    idle: str = ""
    #: Whether the traces are the end of a run, with the figures of all of it.
    whole_run: bool = False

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
    def analysis(self) -> Analysis | None:
        """The chosen trace's."""
        return self.analyses.get(self.chosen.name) if self.chosen else None

    @property
    def reading(self) -> PathReading | None:
        return self.analysis.reading if self.analysis else None

    @property
    def analysed(self) -> tuple[Analysis, ...]:
        """The analyses of the traces, in their order."""
        return tuple(self.analyses[each.name] for each in self.traces if each.name in self.analyses)
