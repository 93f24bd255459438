"""Who is sounding in one microphone, decided as each interval ends.

While the near end is quiet, the residual's power E in each band follows a model that is learned as
the run goes on:

    E ≈ N + L X + D ΣX + T X'

N is the background noise. X is the reference's power, and L the share of it that leaks through the
filter. D is what distortion spreads from all bands into this one, and T what still rings of the
reference's older power X'. A talker lifts many bands far above all that, wherever the reference
happens to be weak. L, D and T are bounded by what the echo could do, so that a talker who never
stops is not learned.
"""

import math
from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import copy, dot, ranked, smooth, total
from rtlms.dsp.smoothing import track_floor
from rtlms.measurement.background import NOISE_SPAN, Background
from rtlms.measurement.bands import ESTIMATE, MIC, REFERENCE, RESIDUAL, Bands
from rtlms.tracking.interval import INTERVAL

#: X rings on for the first time. X' starts so much later, and is averaged over the last.
RINGING, OLDER, OLDER_RATE = INTERVAL.fade(0.15), INTERVAL.count(0.2), INTERVAL.rate(0.32)
#: While the reference stays above this share of its present power, its leak passes for noise.
STEADY_REFERENCE = 0.1
#: The most that L, ΣD and T can be, against the path's gain in power, and the share that they start
#: at. While the path seems to be changing, all of the echo may leak.
BOUNDS, FIRST_SHARE, COUPLING_FADE = (0.8, 0.03, 0.12), 0.3, INTERVAL.fade(5)
#: So much of the estimate may be wrong whatever the model says.
ESTIMATE_ERROR = 4e-4
#: How fast the model's logarithm follows a residual below it, above it, and a talker. Each band
#: learns together with so many on either side.
FALL, RISE, TALK_RISE, NEIGHBOURS = INTERVAL.rate(0.4), INTERVAL.rate(0.5), INTERVAL.rate(10), 4
#: A band is an outlier this far above the model. A talker starts with the first share of the
#: voice's bands as outliers twice, goes on with the second, and may pause for so long.
OUTLIER, START_SHARE, HOLD_SHARE, PAUSE = 12.0, 0.08, 0.04, INTERVAL.count(0.2)
#: Once will do with this share of the bands, or that many times the whole model's power.
PLAIN_SHARE, OVERWHELMING = 0.2, 12.0
#: A residual that has the reference's harmonics this clearly is echo, however loud.
ECHO_LIKENESS = 0.55
#: A gust, a gate that opens or a burst of distortion lifts all bands alike. So the noise is scaled
#: to the first quantile of the bands, and the whole model to the second, by at most that factor.
NOISE_QUANTILE, GUST_QUANTILE, MAX_GUST = 0.15, 0.45, 12.0
#: What is this far below the echo's recent peak is too faint to be a talker, or to be the echo.
FAINT_TALK, FAINT_ECHO, PEAK_FADE = 3e-4, 1e-3, INTERVAL.fade(20)
FLOOR_RISE = INTERVAL.slew(db_per_s=1.5)
#: The echo of the reference's own noise is no sound: the echo must be this many times its floor,
#: unless it is within that share of its peak.
#: It goes on through soft syllables for so long.
ABOVE_FLOOR, STEADY_SHARE, ECHO_HOLD = 4.0, 0.005, INTERVAL.count(0.3)
#: It is audible with this share of the noise's power, or above the noise in that share of bands.
AUDIBLE, AUDIBLE_BANDS = 0.25, 0.05
_NEAR = np.full(2 * NEIGHBOURS + 1, 1 / (2 * NEIGHBOURS + 1))


class Label(NamedTuple):
    """What the detector made of one interval."""

    seen: Floats  # X, ΣX, X' and E
    echo: bool = False
    talk: bool = False
    noise: float = 0.0  # the power of the noise in it
    steady: bool = False  # the reference has not been much quieter lately
    surprise: float = 0.0  # the residual's power over the model's
    loud: bool = False  # the residual is louder than the estimate
    talker: float = 0.0  # the power in the outliers
    likeness: float = 0.0  # to the reference, if it looked like a talker


@kernel
def _quantile(values: Floats, share: float, room: Floats) -> float:
    copy(values, room)
    return ranked(room[: len(values)], int(share * len(values)))


@kernel
def _harmonics(powers: Floats, out: Floats) -> None:
    """The fine structure of the logarithm, with a length of 1. It is four bands shorter."""
    least, fine = 1e-6 * total(powers) / len(powers) + 1e-60, out[: len(powers) - 4]
    for b in range(len(powers)):
        out[b] = math.log(powers[b] + least)
    for b in range(len(fine)):
        out[b] = out[b + 2] - (out[b] + out[b + 4]) / 2
    length = math.sqrt(dot(fine, fine)) + 1e-9
    for b in range(len(fine)):
        out[b] /= length


@compiled
class TalkDetector(Compiled):
    """Powers come as `Bands` gives them."""

    background: Background
    #: Of the last interval: who sounded, and the bounds of the echo's recent power.
    talk: bool
    echo: bool
    echo_peak: float
    echo_floor: float
    _voice_start: int
    _voice_stop: int
    _seen: Floats  # X, ΣX, X' and E
    _terms: Floats  # L, D and T
    _references: Floats  # a ring
    _played: Floats  # a ring of ΣX
    _plays: int
    _intervals: int
    _echo_energy: float
    _reference_energy: float
    _soft: int  # intervals since the echo was last above its floor
    _quiet: int  # since the last that looked like a talker
    _usual: Floats  # the model
    _room: Floats

    def __init__(self, bands: Bands) -> None:
        self._voice_start = bands.voice.start
        self._voice_stop = bands.voice.stop
        count = bands.count
        self.background, self._quiet = Background(count), PAUSE + 1
        self._seen, self._terms, self._room = (np.zeros((rows, count)) for rows in (4, 3, 2))
        self._references, self._played = np.zeros((OLDER + 1, count)), np.full(NOISE_SPAN, np.inf)
        self._usual = np.zeros(count)

    def update(self, bands: Floats, power: float, fresh: bool, changing: bool) -> Label:
        """Take an interval's reference, estimate, residual and microphone.

        `power` is the residual's without the window, which hides a sound at either end.
        The filter is `fresh` just after it has started anew on an echo.
        """
        figures = self._update(bands, power, bool(fresh), bool(changing))
        return Label(self._seen.copy(), *figures)

    @kernel
    def correct(self, seen: Floats) -> None:
        """An earlier residual that looked like a talker was echo after all."""
        self._model(seen)
        self._learn(seen, RISE)

    @kernel
    def _update(
        self, bands: Floats, power: float, fresh: bool, changing: bool
    ) -> tuple[bool, bool, float, bool, float, bool, float, float]:
        echo = bands[ESTIMATE]
        mic = bands[MIC]
        residual = self._seen[3]
        background = self.background
        for b in range(len(mic)):
            residual[b] = min(bands[RESIDUAL, b], 2 * mic[b])  # a talker is in the microphone too
        steady = self._track_inputs(bands[REFERENCE])
        background.update(residual)
        if fresh:  # what looked like a talker so far was this echo
            self.echo_peak, self.talk, self._quiet = 0.0, False, PAUSE + 1
        self._judge_echo(echo)
        background.heed_pauses(total(residual), not (self.echo or self.talk), self.echo_peak > 0)
        coupling = self._bound_terms(mic if fresh else echo, bands[REFERENCE], fresh)
        self._model(self._seen)
        surprise = power / total(self._usual)
        share, talker, modelled = self._find_outliers(echo, coupling, changing)
        lately, plain = self._quiet < PAUSE, share > PLAIN_SHARE or talker > OVERWHELMING * modelled
        suspect = plain or share > (HOLD_SHARE if lately else START_SHARE)
        suspect &= talker > FAINT_TALK * self.echo_peak
        likeness = self._likeness() if suspect or self.talk else 0.0
        suspect &= likeness < ECHO_LIKENESS
        self._quiet = 0 if suspect else self._quiet + 1
        self.talk = (suspect and (lately or plain)) or (self.talk and self._quiet <= PAUSE)
        self._learn(self._seen, TALK_RISE if suspect or self.talk else RISE)
        loud = power > total(echo)
        return self.echo, self.talk, background.power, steady, surprise, loud, talker, likeness

    @kernel
    def _track_inputs(self, reference: Floats) -> bool:
        """True if the reference has been steady."""
        seen, self._intervals = self._seen, self._intervals + 1
        copy(reference, self._references[self._intervals % (OLDER + 1)])
        older = self._references[(self._intervals + 1) % (OLDER + 1)]
        for b in range(len(reference)):
            seen[0, b] = reference[b] + RINGING * seen[0, b]
            seen[2, b] += OLDER_RATE * (older[b] - seen[2, b])
        played = least = total(seen[0])
        for b in range(len(reference)):
            seen[1, b] = played
        if played or self._plays:  # not the zeros before the first lock
            self._played[self._plays % NOISE_SPAN] = played
            self._plays += 1
        for age in range(NOISE_SPAN):
            least = min(least, self._played[age])
        return least > STEADY_REFERENCE * played

    @kernel
    def _judge_echo(self, echo: Floats) -> None:
        power, above = total(echo), 0
        self.echo_peak = peak = max(power, PEAK_FADE * self.echo_peak)
        self.echo_floor = track_floor(self.echo_floor or power, power, FLOOR_RISE, 0)
        least = min(ABOVE_FLOOR * self.echo_floor, STEADY_SHARE * peak)
        for b in range(len(echo)):
            above += echo[b] > self.background.floor[b]
        audible = power > AUDIBLE * self.background.power or above / len(echo) > AUDIBLE_BANDS
        self._soft = 0 if power > least else self._soft + 1
        self.echo = audible and power > FAINT_ECHO * peak and self._soft <= ECHO_HOLD

    @kernel
    def _bound_terms(self, echo: Floats, reference: Floats, fresh: bool) -> float:
        """Returns the path's gain in power."""
        self._echo_energy = COUPLING_FADE * self._echo_energy + total(echo)
        self._reference_energy = COUPLING_FADE * self._reference_energy + total(reference)
        coupling, terms = self._echo_energy / (self._reference_energy + 1e-60), self._terms
        for i in range(len(terms)):
            most = coupling * BOUNDS[i] / (len(echo) if i == 1 else 1)
            for b in range(len(echo)):
                terms[i, b] = min(max(terms[i, b], (FIRST_SHARE if fresh else 1e-9) * most), most)
        return coupling

    @kernel
    def _model(self, seen: Floats) -> None:
        copy(self.background.floor, self._usual)
        for i in range(len(self._terms)):
            for b in range(len(self._usual)):
                self._usual[b] += self._terms[i, b] * seen[i, b]

    @kernel
    def _find_outliers(
        self, echo: Floats, coupling: float, changing: bool
    ) -> tuple[float, float, float]:
        """Their share of the voice's bands, their power, and that of the whole model."""
        residual, floor, ratios = self._seen[3], self.background.floor, self._room[0]
        first, last, modelled, talker, outliers = self._voice_start, self._voice_stop, 0.0, 0.0, 0
        for b in range(len(echo)):
            ratios[b] = residual[b] / floor[b]
        gust = max(_quantile(ratios[first:last], NOISE_QUANTILE, self._room[1]), 1.0)
        for b in range(len(echo)):
            model = self._usual[b] + (gust - 1) * floor[b] + ESTIMATE_ERROR * echo[b]
            ratios[b] = residual[b] / (model + changing * (coupling * self._seen[0, b] + echo[b]))
            modelled += model
        gust = min(max(_quantile(ratios[first:last], GUST_QUANTILE, self._room[1]), 1.0), MAX_GUST)
        for b in range(first, last):
            if ratios[b] > OUTLIER * gust:
                outliers, talker = outliers + 1, talker + residual[b]
        return outliers / (last - first), talker, modelled

    @kernel
    def _likeness(self) -> float:
        """How far the residual has the reference's harmonics, present or older, from -1 to 1."""
        first, last, likeness = self._voice_start, self._voice_stop, -1.0
        _harmonics(self._seen[3, first:last], self._room[0])
        for row in 0, 2:
            _harmonics(self._seen[row, first:last], self._room[1])
            likeness = max(likeness, dot(self._room[0, : last - first - 4], self._room[1]))
        return likeness

    @kernel
    def _learn(self, seen: Floats, rise: float) -> None:
        """Each term takes its part of the misfit, averaged over the neighbouring bands:

        term *= (E / model) ^ (rate x term x input / model)

        It uses up the model.
        """
        model, parts, steps = self._usual, self._room[0], self._room[1]
        for b in range(len(model)):
            misfit = min(max(math.log(seen[3, b] / model[b] + 1e-9), -4.0), 4.0)
            model[b] = misfit * (rise if misfit > 0 else FALL) / model[b]
        for i in range(len(self._terms)):
            for b in range(len(model)):
                parts[b] = model[b] * self._terms[i, b] * seen[i, b]
            smooth(parts, _NEAR, steps)
            for b in range(len(model)):
                self._terms[i, b] *= math.exp(steps[b])
