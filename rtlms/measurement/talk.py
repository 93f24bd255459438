"""Who is sounding in one microphone, decided as each interval ends.

While the near end is quiet, the residual's power E in each band follows a model that is learned as
the run goes on:

    E ≈ N + L X + D ΣX + T X'

N is the noise, by minimum statistics (Martin, 2001). X is the reference's power, and L the share of
it that leaks through the filter. D is what distortion spreads from all bands into this one, and T
what still rings of the reference's older power X'. A talker lifts many bands far above all that,
wherever the reference happens to be weak. L, D and T are bounded by what the echo could do, so that
a talker who never stops is not learned.
"""

from collections import deque
from statistics import median
from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.jit import kernel
from rtlms.dsp.smoothing import track_floor
from rtlms.tracking.interval import INTERVAL

#: Bands are narrow enough to part a voice's harmonics, and widen by this share above the voice.
BAND_HZ, VOICE_HZ, WIDENING = 40.0, (100.0, 4000.0), 0.1
#: X rings on for the first time. X' starts so much later, and is averaged over the last.
RINGING, OLDER, OLDER_RATE = INTERVAL.fade(0.15), INTERVAL.count(0.2), INTERVAL.rate(0.32)
#: The noise is this many times the least that E has been for so long.
NOISE_BIAS, NOISE_SPAN, NOISE_RATE = 2.0, INTERVAL.count(4), INTERVAL.rate(0.125)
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
#: A band within this factor of the noise holds nothing else.
ONLY_NOISE = 6.0
#: Nor does a pause, once it has lasted so long.
RUNG_OUT = INTERVAL.count(0.5)
#: What is this far below the echo's recent peak is too faint to be a talker, or to be the echo.
FAINT_TALK, FAINT_ECHO, PEAK_FADE = 3e-4, 1e-3, INTERVAL.fade(20)
FLOOR_RISE = INTERVAL.slew(db_per_s=1.5)
#: The echo of the reference's own noise is no sound: the echo must be this many times its floor,
#: unless it is within that share of its peak.
#: It goes on through soft syllables for so long.
ABOVE_FLOOR, STEADY_SHARE, ECHO_HOLD = 4.0, 0.005, INTERVAL.count(0.3)
#: It is audible with this share of the noise's power, or above the noise in that share of bands.
AUDIBLE, AUDIBLE_BANDS = 0.25, 0.05


class Bands:
    """Sums an interval's bins into bands, so that the bands sum to its power."""

    def __init__(self, samplerate: int, bins: int) -> None:
        edges, step = [0.0], samplerate / 2 / (bins - 1)
        while (hz := edges[-1]) < samplerate / 2 - 2 * BAND_HZ:
            edges.append(hz + (BAND_HZ if hz < VOICE_HZ[1] else WIDENING * hz))
        self._starts = np.unique(np.minimum(np.round(np.array(edges) / step), bins - 4).astype(int))
        self.voice = slice(*np.searchsorted(self._starts * step, VOICE_HZ))
        self.count, self._bins = len(self._starts), bins

    def sum(self, power: Floats) -> Floats:
        bands: Floats = np.add.reduceat(power, self._starts, axis=-1, dtype=float) / self._bins
        return bands

    def power(self, spectra: Spectrum) -> Floats:
        return self.sum(spectra.real**2 + spectra.imag**2)


@kernel
def _learn(terms: Floats, inputs: Floats, model: Floats, residual: Floats, rise: float) -> None:
    """Each term takes its part of the misfit, averaged over the neighbouring bands:

    term *= (E / model) ^ (rate x term x input / model)

    `model` serves as scratch.
    """
    bands = len(model)
    for b in range(bands):
        misfit = min(max(np.log(residual[b] / model[b] + 1e-9), -4.0), 4.0)
        model[b] = misfit * (rise if misfit > 0 else FALL) / model[b]
    for i in range(len(terms)):
        for b in range(bands):
            inputs[-1, b] = model[b] * terms[i, b] * inputs[i, b]
        for b in range(bands):
            step = 0.0
            for near in range(max(b - NEIGHBOURS, 0), min(b + NEIGHBOURS + 1, bands)):
                step += inputs[-1, near]
            terms[i, b] *= np.exp(step / (2 * NEIGHBOURS + 1))


class Label(NamedTuple):
    """What the detector made of one interval."""

    inputs: Floats  # X, ΣX, X' and a spare row
    residual: Floats  # E
    echo: bool = False
    talk: bool = False
    noise: float = 0.0  # the power of the noise in it
    steady: bool = False  # the reference has not been much quieter lately
    surprise: float = 0.0  # the residual's power over the model's
    loud: bool = False  # the residual is louder than the estimate
    talker: float = 0.0  # the power in the outliers
    likeness: float = 0.0  # to the reference, if it looked like a talker


def _quantile(values: Floats, share: float) -> float:
    return float(np.partition(values, rank := int(share * len(values)))[rank])


class TalkDetector:
    """Powers come as `Bands` gives them."""

    def __init__(self, bands: Bands) -> None:
        self._voice, count = bands.voice, bands.count
        self._terms, self._bounds = (
            np.zeros((3, count)),
            np.array(BOUNDS)[:, None] / [[1], [count], [1]],
        )
        self._references: deque[Floats] = deque([np.zeros(count)] * (OLDER + 1), maxlen=OLDER + 1)
        self._recent, self._smooth = np.full((NOISE_SPAN, count), np.inf), np.zeros(count)
        self._echo_energy = self._reference_energy = 0.0
        self._played: deque[float] = deque(maxlen=NOISE_SPAN)
        self._pauses: deque[float] = deque(maxlen=NOISE_SPAN)
        self._intervals = self._soft = self._pause = 0
        self._quiet = PAUSE + 1  # intervals since the last that looked like a talker
        #: Of the last interval: X, ΣX, X' and a spare row; N; who sounded; and the noise in it.
        self.inputs: Floats = np.zeros((4, count))
        self.floor: Floats = np.zeros(count)
        self.talk = self.echo = False
        self.noise = self.echo_peak = self.echo_floor = 0.0

    def update(self, bands: Floats, power: float, fresh: bool, changing: bool) -> Label:
        """Take an interval's reference, estimate, residual and microphone.

        `power` is the residual's without the window, which hides a sound at either end.
        The filter is `fresh` just after it has started anew on an echo.
        """
        (reference, echo, residual, mic), voice = bands, self._voice
        residual = np.minimum(residual, 2 * mic)  # a talker is in the microphone too
        self._track_inputs(reference)
        self._track_noise(residual)
        if fresh:  # what looked like a talker so far was this echo
            self.echo_peak, self.talk, self._quiet = 0.0, False, PAUSE + 1
        self._judge_echo(echo)
        self._track_pauses(float(residual.sum()))
        self._echo_energy = COUPLING_FADE * self._echo_energy + float(
            (mic if fresh else echo).sum()
        )
        self._reference_energy = COUPLING_FADE * self._reference_energy + float(reference.sum())
        coupling = self._echo_energy / (self._reference_energy + 1e-60)
        bounds = coupling * self._bounds
        self._terms = np.clip(self._terms, (FIRST_SHARE if fresh else 1e-9) * bounds, bounds)
        gust = max(_quantile(residual[voice] / self.floor[voice], NOISE_QUANTILE), 1.0)
        usual = self._model(self.inputs, self.floor)
        model = usual + (gust - 1) * self.floor + ESTIMATE_ERROR * echo
        ratio = (residual / (model + changing * (coupling * self.inputs[0] + echo)))[voice]
        outliers = ratio > OUTLIER * min(max(_quantile(ratio, GUST_QUANTILE), 1.0), MAX_GUST)
        talker, surprise = float(residual[voice] @ outliers), power / float(usual.sum())
        share, lately = outliers.mean(), self._quiet < PAUSE
        plain = share > PLAIN_SHARE or talker > OVERWHELMING * model.sum()
        suspect = plain or share > (HOLD_SHARE if lately else START_SHARE)
        suspect &= talker > FAINT_TALK * self.echo_peak
        likeness = self._likeness(residual) if suspect or self.talk else 0.0
        suspect &= likeness < ECHO_LIKENESS
        self._quiet = 0 if suspect else self._quiet + 1
        self.talk = bool((suspect and (lately or plain)) or (self.talk and self._quiet <= PAUSE))
        rise = TALK_RISE if suspect or self.talk else RISE
        _learn(self._terms, self.inputs, usual, residual, rise)
        steady, loud = (
            min(self._played, default=0) > STEADY_REFERENCE * self.inputs[1, 0],
            power > echo.sum(),
        )
        return Label(
            self.inputs,
            residual,
            self.echo,
            self.talk,
            self.noise,
            steady,
            surprise,
            bool(loud),
            talker,
            likeness,
        )

    def correct(self, inputs: Floats, residual: Floats) -> None:
        """An earlier residual that looked like a talker was echo after all."""
        _learn(self._terms, inputs, self._model(inputs, self.floor), residual, RISE)

    def _likeness(self, residual: Floats) -> float:
        """How far the residual has the reference's harmonics, present or older, from -1 to 1."""
        powers = np.stack((residual, self.inputs[0], self.inputs[2]))[:, self._voice]
        logs = np.log(powers + 1e-6 * powers.mean(axis=1, keepdims=True) + 1e-60)
        fine = logs[:, 2:-2] - (logs[:, :-4] + logs[:, 4:]) / 2
        fine /= np.linalg.norm(fine, axis=1, keepdims=True) + 1e-9
        return float((fine[1:] @ fine[0]).max())

    def _model(self, inputs: Floats, noise: Floats) -> Floats:
        model: Floats = noise + (self._terms * inputs[:3]).sum(axis=0)
        return model

    def _track_inputs(self, reference: Floats) -> None:
        self._references.append(reference)
        self.inputs = inputs = self.inputs.copy()
        inputs[0] = reference + RINGING * inputs[0]
        inputs[1] = inputs[0].sum()
        if inputs[1, 0] or self._played:  # not the zeros before the first lock
            self._played.append(float(inputs[1, 0]))
        inputs[2] += OLDER_RATE * (self._references[0] - inputs[2])

    def _track_noise(self, residual: Floats) -> None:
        even = np.convolve(residual, (1 / 3, 1 / 3, 1 / 3))[1:-1]
        self._smooth += (NOISE_RATE if self._intervals else 1) * (even - self._smooth)
        self._recent[self._intervals % NOISE_SPAN] = self._smooth
        self._intervals += 1
        self.floor = floor = NOISE_BIAS * self._recent.min(axis=0) + 1e-30
        self.noise = float(np.where(residual < ONLY_NOISE * floor, residual, floor).sum())

    def _track_pauses(self, power: float) -> None:
        """Rumble comes and goes, far above its minimum. The echo's pauses show its mean."""
        self._pause = 0 if self.echo or self.talk else self._pause + 1
        if self._pause > RUNG_OUT and self.echo_peak:
            self._pauses.append(power)
        if len(self._pauses) >= RUNG_OUT:
            self.noise = max(self.noise, min(power, 2 * median(self._pauses)))

    def _judge_echo(self, echo: Floats) -> None:
        power = float(echo.sum())
        self.echo_peak = peak = max(power, PEAK_FADE * self.echo_peak)
        self.echo_floor = track_floor(self.echo_floor or power, power, FLOOR_RISE, 0)
        least = min(ABOVE_FLOOR * self.echo_floor, STEADY_SHARE * peak)
        audible = power > AUDIBLE * self.noise or (echo > self.floor).mean() > AUDIBLE_BANDS
        self._soft = 0 if power > least else self._soft + 1
        self.echo = bool(audible and power > FAINT_ECHO * peak and self._soft <= ECHO_HOLD)
