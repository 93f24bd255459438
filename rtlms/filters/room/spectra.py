"""Block by block: how wrong the path is at each frequency, and the whitener that follows from it.

The step that minimises the next deviation is MISMATCH / (the residual's power) at each frequency.
Filtering the reference and the microphone alike leaves the path between them as it is, and weights
the step by the filter's power response. So that response is fitted to this ratio.
"""

from rtlms.arrays import Floats
from rtlms.filters.jit import kernel
from rtlms.filters.room.fourier import transform
from rtlms.filters.room.state import (
    AGE,
    ERROR_NOW,
    ERROR_SLOW,
    EXCITATION,
    LEARNED,
    LEARNING,
    MIC_TOTAL,
    MISMATCH,
    NOISE,
    PLAYED,
    REFERENCE_TOTAL,
    SURPRISE,
    WANTED,
    State,
)

TINY = 1e-35
#: The whitener lifts no frequency that is further than this below the mean.
FLOOR = 1e-5
#: How fast the residual's spectrum follows a rise and a fall.
ATTACK = 0.7
RELEASE = 0.5
SLOW = 0.15
#: The noise floor may rise by this factor in a block. A minimum lies below the mean by the bias.
NOISE_RISE = 1.01
NOISE_BIAS = 1.5
NOISE_SHARE = 0.0
#: A bin surprises when it stands this far above its model. Many do when someone talks.
SURPRISING = 3.0
SURPRISE_FADE = 0.9
CALM = 0.07
#: How fast MISMATCH follows a residual that is above or below its model, and the most that counts.
RISE = 0.15
FALL = 0.15
MAX_RISE = 5.0
#: Coloured input teaches less than white input of the same spectrum would.
EFFICIENCY = 0.3
MAX_OVERSTEP = 3.0
#: The first MISMATCH, as a multiple of the microphone's power over the reference's.
PRIOR = 2.0
YOUNG_BLOCKS = 16


@kernel(inner=True)
def analyse(s: State, signal: Floats, end: int) -> None:
    """Put the power spectrum of the two blocks before `end` in `s.bins[1]`."""
    recent, frame, window = signal[end - 2 * s.block : end], s.frame, s.window
    for n in range(len(window)):
        frame[n] = recent[n] * window[n]
    transform(frame, len(window), s.down, s.across, s.bins)


@kernel(reorder=True)
def model_error(s: State, m: int, newest: int) -> bool:
    """Update a microphone's spectra from its residual in `s.bins`. False if nothing played."""
    spectra, numbers, history, band = s.spectra, s.numbers[m], s.history, s.band[0]
    mismatch, excitation, wanted = spectra[MISMATCH, m], spectra[EXCITATION, m], spectra[WANTED, m]
    now, slow, noise = spectra[ERROR_NOW, m], spectra[ERROR_SLOW, m], spectra[NOISE, m]
    power, raw, bins = s.bins[0], s.bins[1], len(band)
    for k in range(bins):
        band[k] = 0
    for ref in range(len(history)):
        for age in range(history.shape[1]):
            share, past = s.shares[m, ref, age], history[ref, (newest - age) % history.shape[1]]
            for k in range(bins):
                band[k] += share * past[k]
    played = 0.0
    for k in range(bins):
        played += band[k]
    for k in range(bins - 2):
        power[k + 1] = (raw[k] + raw[k + 1] + raw[k + 2]) / 3
    power[0], power[bins - 1] = power[1], power[bins - 2]

    numbers[AGE] += 1
    young = numbers[AGE] <= YOUNG_BLOCKS
    rate = max(SLOW, 1 / numbers[AGE])
    for k in range(bins):
        now[k] += (ATTACK if power[k] > now[k] else RELEASE) * (power[k] - now[k])
        slow[k] += rate * (power[k] - slow[k])
        noise[k] = slow[k] if young else min(noise[k] * NOISE_RISE + TINY, slow[k])
    if played < TINY:
        return False

    start = PRIOR * numbers[MIC_TOTAL] / (numbers[REFERENCE_TOTAL] + TINY) + TINY
    surprise = 0.0
    for k in range(bins):
        excitation[k] = band[k] + FLOOR * played / bins
        mismatch[k] = mismatch[k] if mismatch[k] > 0 else start
        model = mismatch[k] * excitation[k] + NOISE_BIAS * noise[k]
        surprise += max(1 - SURPRISING * model / (power[k] + TINY), 0.0)
    numbers[SURPRISE] = max(surprise / bins, SURPRISE_FADE * numbers[SURPRISE])
    rise = RISE / (1 + (numbers[SURPRISE] / CALM) ** 2)
    for k in range(bins):
        excess = mismatch[k] * excitation[k]
        model = excess + NOISE_BIAS * noise[k]
        above = min(power[k] / model - 1, MAX_RISE)
        mismatch[k] *= 1 + (rise if above > 0 else FALL) * above * excess / model
        wanted[k] = max(now[k] / mismatch[k], excitation[k] + NOISE_SHARE * noise[k] / mismatch[k])
    return True


@kernel(reorder=True)
def fit_whitener(s: State) -> None:
    """Fit one prediction-error filter for all microphones. Its power goes to `s.bins[1]`."""
    frame, bins, order = s.frame, s.block + 1, len(s.whitener)
    for k in range(bins):
        frame[k] = FLOOR
    for m in range(len(s.numbers)):
        if s.numbers[m, LEARNING]:
            wanted, area = s.spectra[WANTED, m], 0.0
            for k in range(bins):
                area += wanted[k]
            for k in range(bins):
                frame[k] += wanted[k] * (bins / area)
    for k in range(1, bins - 1):
        frame[2 * s.block - k] = frame[k]
    transform(frame, 2 * s.block, s.down, s.across[:order], s.bins)

    # Levinson-Durbin. The predictor is also kept back to front, so that every loop runs forwards.
    lags, forward, backward = s.bins[0], s.predictor[0], s.predictor[1]
    for k in range(order):
        forward[k] = backward[k] = 0
    forward[0] = backward[order - 1] = 1
    left = lags[0]
    for m in range(1, order):
        mirrored, overlap = backward[order - 1 - m :], 0.0
        for k in range(m + 1):
            overlap += mirrored[k] * lags[k]
        reflection = max(min(-overlap / left, 0.9999), -0.9999)
        for k in range(m + 1):
            a, b = forward[k], mirrored[k]
            forward[k], mirrored[k] = a + reflection * b, b + reflection * a
        left *= 1 - reflection * reflection
    for k in range(order):
        s.whitener[k], frame[k] = backward[k], forward[k]
    transform(frame, order, s.down, s.across, s.bins)


@kernel(reorder=True)
def noise_share(s: State, m: int) -> tuple[float, float]:
    """The whitened residual's expected power in units of MISMATCH: all of it, and the echo's."""
    response, wanted, excitation = s.bins[1], s.spectra[WANTED, m], s.spectra[EXCITATION, m]
    whole = echo = 0.0
    for k in range(len(response)):
        whole += response[k] * wanted[k]
        echo += response[k] * excitation[k]
    return whole / len(response), echo / len(response)


@kernel(reorder=True)
def account(s: State, m: int, newest: int, gain: float) -> None:
    """Lower a microphone's MISMATCH by what a block taught it. `gain` sums the samples' gains."""
    spectra, history, response = s.spectra, s.history, s.bins[1]
    mismatch, excitation, wanted = spectra[MISMATCH, m], spectra[EXCITATION, m], spectra[WANTED, m]
    learned, played, band, told = spectra[LEARNED, m], spectra[PLAYED, m], s.band[0], s.band[1]
    bins, useful = len(band), TINY
    for k in range(bins):
        band[k] = 0
        told[k] = response[k] * excitation[k] / wanted[k]
        useful += excitation[k] / wanted[k]
    for ref in range(len(history)):
        for age in range(history.shape[1]):
            rate, past = s.rates[m, ref, age], history[ref, (newest - age) % history.shape[1]]
            information = told[0] - told[0]
            for k in range(bins):
                band[k] += rate * past[k]
                information += told[k] * past[k]
            s.information[m, ref, age] += information * gain / useful
    for k in range(bins):
        share = band[k] * response[k] * gain
        # The whitener is only a fit: a step of more than twice the best one adds to the mismatch.
        overstep = min(response[k] * wanted[k] * gain / s.block, MAX_OVERSTEP)
        mismatch[k] *= 1 - EFFICIENCY * min(share, 0.5) * (2 - overstep)
        learned[k] += share
        played[k] += excitation[k]
