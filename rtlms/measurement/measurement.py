"""Gathers intervals into what a snapshot and a row of metrics give."""

from collections import deque
from dataclasses import replace
from itertools import compress
from operator import is_

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.dsp.rows import largest
from rtlms.measurement import reference
from rtlms.measurement.bands import Bands
from rtlms.measurement.ledger import erle_db
from rtlms.measurement.measured.gathering import Gathering
from rtlms.measurement.measured.result import MeasuredPath
from rtlms.measurement.microphone import MicMeasurement
from rtlms.measurement.paths import Paths, Result, held_of, laid_out
from rtlms.measurement.steady_path import HeldPath
from rtlms.settings import INTERVAL_S, INTERVALS_A_SECOND, MAX_DELAY_MS
from rtlms.snapshot import Metrics, MicState
from rtlms.tracking.interval import BUFFER_S, INTERVAL, Estimate, Interval, Levels
from rtlms.tracking.scoring import Scorer

#: References whose difference has this share of their power, or less, are the same.
IDENTICAL_SHARE = 1e-6
#: Times count while the reference is active. An echo is missing after so long without one.
PATIENCE = INTERVAL.count(MAX_DELAY_MS / 1000 + 0.6)
#: A loop is looked for at these times, and at multiples of the last for as long as there is one.
LOOP_TESTS = [INTERVAL.count(s) for s in (2, 4, 7.5)]
#: A microphone that leads is looked for then, and ever less often, if under this much is cancelled.
FIRST_LEAD_TEST, LEAD_TEST_GROWTH, POOR_DB = PATIENCE, 3, 6.0
#: A filter that removes less than this has converged on nothing.
LEAST_CONVERGED_DB = 3.0
#: A clock's drift stays the same for so long, while a path that wanders gives one that does not.
DRIFT_SPAN = INTERVAL.count(10)

SWEPT = "A filter cannot follow a sweep, so its residual says nothing of the echo."


class Measurement:
    """Of one run. A reset takes a new one."""

    def __init__(self, samplerate: int, references: int, mics: int) -> None:
        self._rate, self._references = samplerate, references
        scorer = Scorer(samplerate // INTERVALS_A_SECOND)
        self._bands, self._bins = Bands(samplerate, scorer.bins), scorer.bins
        self.mics = [MicMeasurement(m, self._bands, scorer) for m in range(mics)]
        self._gathering = Gathering(samplerate, references, mics, scorer.bins)
        self._laid_out: tuple[tuple[int, int], list[Result], Paths] | None = None
        self.last: Interval | None = None
        self._delays_ms: list[float | None] = [None] * mics
        self._drifts: deque[float] = deque(maxlen=DRIFT_SPAN)
        self._sum_power = self._difference_power = 0.0
        #: Active intervals so far, and since an echo was last there.
        self.active = self._heard = 0
        self._next_lead_test = FIRST_LEAD_TEST
        self.lead: reference.Lead | None = None
        self.broadband = self.looped = False

    @property
    def identical_references(self) -> bool:
        return self._difference_power < IDENTICAL_SHARE * self._sum_power

    @property
    def swept(self) -> bool:
        """Whether the reference is a sweep. Nothing is then judged by the filter."""
        return self._gathering.swept

    @property
    def waited(self) -> bool:
        """Whether an echo has had the time to show."""
        return self.active >= PATIENCE or bool(self.last and self.last.final)

    @property
    def shows_delay(self) -> bool:
        return self.swept or (self.broadband and not self.looped)

    @property
    def drift_scatter_ppm(self) -> float:
        return float(np.subtract(*np.quantile(self._drifts, (0.85, 0.15)))) if self._drifts else 0.0

    def drift_ppm(self, estimate: Estimate, results: list[Result] | None = None) -> float | None:
        """The present one or, once the echo has stopped, that of the result."""
        if self.swept:
            paths = map(held_of, self.results() if results is None else results)
            return next((each.estimate.drift_ppm for each in paths if each), None)
        held = [mic.path.held.estimate for mic in self.mics if mic.path.held]
        there = any(not mic.presence.waiting for mic in self.mics) and any(estimate.found)
        return (estimate if there or not held else held[0]).drift_ppm

    def add(self, now: Interval) -> None:
        self.last, self.active = now, self.active + now.active
        self._heard += now.active and any(now.estimate.found)
        if now.scores and now.estimate.drift_ppm and not now.changing:
            self._drifts.append(now.estimate.drift_ppm)
        self._judge_reference(now)
        self._delays_ms = self._present_delays_ms(now.estimate)
        if now.spectra:
            for m, mic in enumerate(self.mics):
                # The interval that ends in the first lock has had no estimate yet.
                searching = self.swept or not (mic.path.held or self.waited)
                bands = self._bands.of(now.spectra, m)
                mic.update(now, bands, searching and now.active, self._delays_ms[m])
        else:
            for mic in self.mics:
                mic.finish(now)
        held = [mic.path.held for mic in self.mics]
        absent = [mic.presence.absent for mic in self.mics]
        self._gathering.add(now, held, absent, self.identical_references)
        if not self.swept:
            self._judge_order(now)

    def results(self, preview: bool = False) -> list[Result]:
        """Each microphone's measured path or, until there is one, the filter's."""
        measured = self._gathering.paths(preview)
        if self.swept:
            return [measured.get(m) for m in range(len(self.mics))]
        return [mic.path.held and measured.get(m, mic.path.held) for m, mic in enumerate(self.mics)]

    def held(self, m: int) -> HeldPath | None:
        """The path to judge by now: the measured one is complete only at the end."""
        return (
            held_of(self.results()[m]) if self.last and self.last.final else self.mics[m].path.held
        )

    def lay_out(self, results: list[Result], taps: int) -> Paths:
        """The same arrays for as long as the results stay the same."""
        shape = 1 if self.identical_references else self._references, taps
        if not (
            self._laid_out
            and self._laid_out[0] == shape
            and all(map(is_, self._laid_out[1], results))
        ):
            self._laid_out = shape, results, laid_out(results, *shape, self._bins)
        return self._laid_out[2]

    def coefficients(self, estimate: Estimate) -> tuple[Floats, int]:
        """The present weights as paths, and their first lag."""
        weights = np.where(np.array(estimate.found)[:, None, None], estimate.weights, 0)
        if not estimate.timebase:
            return self._merged(weights), 0
        path, lag = estimate.timebase.fold(weights, estimate.frame)
        return self._merged(path), lag

    def state(self, m: int, result: Result = None) -> MicState:
        """With this path for a result, or else the one to judge by."""
        mic, last = self.mics[m], self.last
        held, totals = held_of(result) or self.held(m), mic.hindsight.ledger.totals
        echoes = held.echoes if held and self.shows_delay and held.taps[0].any() else []
        delay_ms = held.delay_ms if held and echoes else None
        delays = [] if delay_ms is None else [delay_ms, *(mic.delay_range_ms or ())]
        levels, sums = last.mic_levels[m] if last else Levels(), totals.sums
        diagnosis, converged_s = mic.diagnose(), None
        erle = diagnosis.erle_db
        if (erle or 0) > LEAST_CONVERGED_DB and totals.converged_s and mic.first_echo_s is not None:
            converged_s = round(max(totals.converged_s - mic.first_echo_s, 0.0), 1)
        reason = "The echo never sounded alone for long enough." if held else "No echo was found."
        state = MicState(
            delay_ms=delay_ms,
            erle_db=erle,
            level_db=decibels(levels.power),
            residual_db=decibels(last.residual_powers[m] if last else 0.0),
            peak_db=decibels(levels.peak**2),
            clipping=levels.clipped,
            erle_withheld=reason if erle is None else None,
            recent_erle_db=mic.recent_erle_db,
            worst=None if erle is None else totals.worst,
            converged_s=converged_s,
            echo_db=decibels(sums.mic / sums.alone) if erle is not None else None,
            delay_range_ms=(min(delays), max(delays)) if delays else None,
            echoes_ms=tuple(each[0] for each in echoes),
            sounding_s={kind: round(n * INTERVAL_S, 1) for kind, n in sorted(mic.counts.items())},
            shares=diagnosis.shares,
            measured=result.basis if isinstance(result, MeasuredPath) else None,
        )
        if not self.swept:
            return state
        reason = SWEPT if held else reason
        state = replace(state, erle_db=None, erle_withheld=reason, recent_erle_db=None, shares={})
        return replace(state, worst=None, converged_s=None, echo_db=None, delay_range_ms=None)

    def rows(self, now: Interval) -> list[Metrics]:
        estimate, played, rows = now.estimate, now.reference_levels, []
        for m, mic in enumerate(self.mics):
            score = now.scores[m] if now.scores and estimate.found[m] else None
            row = Metrics(
                time_s=round(now.stop * INTERVALS_A_SECOND / self._rate) / INTERVALS_A_SECOND,
                mic=m + 1,
                reference_db=decibels(sum([each.power for each in played]) / len(played)),
                mic_db=decibels(now.mic_levels[m].power),
                residual_db=decibels(now.residual_powers[m]),
                erle_db=erle_db(score.mic, score.residual) if score and score.echo else None,
                delay_ms=self._delays_ms[m],
                drift_ppm=estimate.drift_ppm,
                mu=float(estimate.step[m]) if estimate.timebase else None,
                rho=float(estimate.attraction[m]) if estimate.timebase else None,
                double_talk=mic.sounding == "both",
                sounding=mic.sounding,
            )
            rows.append(row)
        return rows

    def _merged(self, path: Floats) -> Floats:
        return path.sum(axis=1, keepdims=True) if self.identical_references else path

    def _present_delays_ms(self, estimate: Estimate) -> list[float | None]:
        """The largest tap of each microphone's window that has the most energy."""
        delays: list[float | None] = [None] * len(self.mics)
        if not (self.shows_delay and (timebase := estimate.timebase)):
            return delays
        for m in compress(range(len(delays)), estimate.found):
            parts = estimate.weights[m].reshape(len(timebase.windows), -1)
            window = int(np.vecdot(parts, parts).argmax()) if len(parts) > 1 else 0
            if parts[window, peak := largest(parts[window])]:
                tap = (timebase.windows[window] + peak % estimate.weights.shape[2]) * (
                    1 - timebase.slope
                )
                delays[m] = round(timebase.lag_at(estimate.frame) + tap) * 1000 / self._rate
        return delays

    def _judge_reference(self, now: Interval) -> None:
        if self._references > 1 and not now.final:
            left, right = now.reference.raw(now.start, now.stop)
            self._sum_power += sum(each.power for each in now.reference_levels)
            self._difference_power += float((left - right).var())
        found, count = any(now.estimate.found), self._heard or self.active
        soon = now.active and (0 < self._heard < PATIENCE or count % INTERVALS_A_SECOND == 0)
        if not self.broadband and (soon or now.final):
            self.broadband = reference.is_broadband(now, BUFFER_S if now.final else 2)
        open_still = self.looped or count <= LOOP_TESTS[-1]
        due = now.final or (now.active and (count in LOOP_TESTS or count % LOOP_TESTS[-1] == 0))
        if open_still and due and count and now.estimate.settings.delay_ms is None:
            delays = enumerate(self._delays_ms if found else ())
            proven = any(ms and reference.heard_first_round(now, m, ms) for m, ms in delays)
            if proven:
                self._heard = max(self._heard, LOOP_TESTS[-1] + 1)
            self.looped = not proven and reference.is_loop(now)

    def _judge_order(self, now: Interval) -> None:
        if (self.lead and self.lead.swapped) or not (
            now.final or self.active >= self._next_lead_test
        ):
            return
        self._next_lead_test = LEAD_TEST_GROWTH * self.active
        states = [self.state(m) for m in range(len(self.mics))]
        early = any(each.delay_ms is not None and each.delay_ms < 0 for each in states)
        poor = all((each.erle_db or 0) < POOR_DB for each in states)
        leak = min((mic.path.held.leak for mic in self.mics if mic.path.held), default=1.0)
        self.lead = (
            (reference.find_lead(now, leak if len(self.mics) == 1 else 1.0) or self.lead)
            if early or poor
            else None
        )
