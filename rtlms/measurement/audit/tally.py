"""The audit's sums and stretches, and how a window of frames adds to them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rtlms.analysis.masks import Mask, runs
from rtlms.arrays import Floats
from rtlms.measurement.audit.activity import Activity, find_activity
from rtlms.measurement.audit.convergence import SLOW_START, STARTING, find_convergence
from rtlms.measurement.audit.faults import find_cuts, find_leaks
from rtlms.measurement.audit.frames import FRAME, Powers
from rtlms.measurement.audit.gain import Gains, observe_gains
from rtlms.measurement.audit.observer import FRAMES, Context, split

#: So many leaks are listed, and as many cuts.
LISTED = 1000
#: An event coincides with a leak from the first before its start to the second after its end.
COINCIDES_S = 2.0, 0.5
#: A leak is in double talk with so much of a clear talker in it.
LEAST_DOUBLE_TALK = FRAME.count(0.06)
#: The output's noise floor is this quantile of its frames.
FLOOR_QUANTILE = 0.1


class Sums(NamedTuple):
    """Over frames."""

    alone: float = 0.0  # a count, and the next five over those frames
    mic: float = 0.0
    output: float = 0.0
    output_echo: float = 0.0  # less the noise
    tracked_mic: float = 0.0
    tracked_residual: float = 0.0
    converged: float = 0.0  # a count of the later of those, and the next two over them
    converged_mic: float = 0.0
    converged_output: float = 0.0
    tight: float = 0.0  # a count of those outside leaks, and the next two over them
    tight_mic: float = 0.0
    tight_output: float = 0.0
    talker: float = 0.0  # in double talk, as are the next three
    kept: float = 0.0
    clear: float = 0.0  # counts
    cut: float = 0.0
    all_mic: float = 0.0
    all_output: float = 0.0  # less its floor


class Span(NamedTuple):
    """A leak or a cut."""

    start_s: float
    end_s: float
    frames: float  # those that testify, and summed over them:
    before: float  # the echo's or the talker's power
    after: float  # what came through, without the gain
    level: float  # and with it
    causes: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Spans:
    latest: tuple[Span, ...] = ()
    count: int = 0
    seconds: float = 0.0

    def followed_by(self, later: list[Span]) -> "Spans":
        """One that the closing of a window has parted becomes one again."""
        seconds, earlier = sum(each.end_s - each.start_s for each in later), list(self.latest)
        if earlier and later and later[0].start_s - earlier[-1].end_s < FRAME.step_s / 2:
            a, b, later = earlier.pop(), later[0], later[1:]
            sums = np.add(a[2:6], b[2:6]).tolist()
            earlier.append(Span._make((a.start_s, b.end_s, *sums, a.causes | b.causes)))
        return Spans((*earlier, *later)[-LISTED:], self.count + len(later), self.seconds + seconds)


class Call(NamedTuple):
    """What the run's own measurement knows."""

    has_echo: bool
    has_talker: bool
    #: No linear filter can follow its echo, which leaves bursts that pass for a talker.
    bursts: bool
    events: Collection[tuple[float, str]]  # the time and the cause of each jump and move


@dataclass(frozen=True)
class Tally:
    sums: Sums = field(default_factory=Sums)
    gains: Gains = field(default_factory=Gains)
    gain_db: float | None = None
    first_echo_s: float | None = None
    converged_at_s: float | None = None
    leaks: Spans = Spans()
    cuts: Spans = Spans()
    loudest: float = 0.0  # the reference's power

    def extended(self, table: Floats, start: int, stop: int, call: Call) -> "Tally":
        """With the frames from `start` up to `stop`, judged in the light of the whole table."""
        context, powers = split(table)
        loudest = max(self.loudest, float(context.played.max()))
        activity = find_activity(context, powers, loudest, call.has_echo, call.has_talker)
        at = np.arange(table.shape[1])
        taken = (at >= start) & (at < stop)
        gain_db = self.gains.followed_by(observe_gains(powers, activity, at >= start)).gain_db()
        gain = 10 ** ((gain_db or 0.0) / 10)
        leaking, through = find_leaks(context, powers, activity, gain)
        cut = find_cuts(powers, activity, gain) & (call.has_talker or not call.bursts)

        first_echo_s, converged_at_s = self.first_echo_s, self.converged_at_s
        if first_echo_s is None and activity.clear_echo.any():
            first_echo_s = float(context.time_s[activity.clear_echo.argmax()])
        if converged_at_s is None:
            converged_at_s = find_convergence(context, powers, activity, leaking, gain)
        starting_s = -np.inf  # a canceller that never converges has no start
        if converged_at_s is not None:
            least, most = ((first_echo_s or 0) + FRAME.step_s * n for n in (STARTING, SLOW_START))
            starting_s = min(max(converged_at_s, least), most)

        def spans(mask: Mask, before: Floats, after: Floats) -> list[tuple[slice, Span]]:
            slices = (slice(*each) for each in runs(mask & taken))
            return [(s, _span(context.time_s[s], before[s], after[s], gain)) for s in slices]

        leaks = [
            leak._replace(causes=_causes(leak, frames, context, activity, call, starting_s))
            for frames, leak in spans(leaking, powers.echo * (through > 0), powers.echo * through)
        ]
        spoken, kept = (each * activity.clear_talker for each in (powers.residual, powers.kept))
        terms = _terms(context, powers, activity, leaking, cut, converged_at_s)
        return Tally(
            Sums(*np.add(terms @ taken, self.sums).tolist()),
            self.gains.followed_by(observe_gains(powers, activity, taken)),
            gain_db,
            first_echo_s,
            converged_at_s,
            self.leaks.followed_by(leaks),
            self.cuts.followed_by([each for _, each in spans(cut, spoken, kept / gain)]),
            loudest,
        )


def _span(time_s: Floats, before: Floats, after: Floats, gain: float) -> Span:
    start_s, end_s = (time_s[[0, -1]] + np.array([-0.5, 0.5]) * FRAME.step_s).tolist()
    sums = float(before.sum()), float(after.sum()), gain * float(after.sum())
    return Span(start_s, end_s, int(np.count_nonzero(before)), *sums)


def _causes(
    leak: Span, frames: slice, context: Context, activity: Activity, call: Call, starting_s: float
) -> frozenset[str]:
    talk = np.count_nonzero(activity.both[frames] & activity.clear_talker[frames])
    shown = {
        "start": leak.start_s < starting_s,
        "clipping": context.clipped[max(frames.start - FRAMES, 0) : frames.stop].any(),
        "double_talk": talk >= LEAST_DOUBLE_TALK,
    }
    early, late = leak.start_s - COINCIDES_S[0], leak.end_s + COINCIDES_S[1]
    events = {cause for time_s, cause in call.events if early <= time_s <= late}
    return frozenset(events | {cause for cause, sure in shown.items() if sure})


def _terms(
    context: Context,
    powers: Powers,
    activity: Activity,
    leaking: Mask,
    cut: Mask,
    converged_at_s: float | None,
) -> Floats:
    """What each frame adds to each of `Sums`."""
    alone, both, valid = activity.alone, activity.both, context.valid > 0
    floor = np.quantile(powers.output[valid], FLOOR_QUANTILE) if valid.any() else 0.0
    echo = powers.output - np.clip(powers.coherent_gain * context.noise, floor, 2 * floor)
    converged = alone & (context.time_s > (np.inf if converged_at_s is None else converged_at_s))
    one, tracked = np.ones(len(alone)), (context.tracked_mic, context.tracked_residual)
    return np.vstack(
        [
            alone * np.array([one, powers.mic, powers.output, echo, *tracked]),
            converged * np.array([one, powers.mic, powers.output]),
            (alone & ~leaking) * np.array([one, powers.mic, powers.output]),
            both * np.array([powers.residual, powers.kept]),
            both * activity.clear_talker * np.array([one, cut]),
            valid * np.array([powers.mic, powers.output - floor]),
        ]
    )
