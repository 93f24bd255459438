"""Why echo remains: a tail that is too short, something non-linear, or noise.

The residual is correlated with each suspect, separately in alternate stretches of time. The product
of the two correlations, summed over lags, is the power that the suspect explains: chance cancels.
"""

import math

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.dsp.fir import convolve
from rtlms.settings import INTERVALS_A_SECOND, MAX_TAIL_MS
from rtlms.tracking.interval import INTERVAL, Interval

LIMITS = ("tail_too_short", "nonlinear", "noise_limited")
#: The most and the least audio that is looked at, and how far past the tail.
MOST_S, LEAST_S, BEYOND_S = 5.0, 1.2, 1.0
#: A residual this far below the microphone needs no explanation, and noise from this far.
GOOD_DB, NOISY_DB = 33.0, 25.0
#: A longer tail is advised to take the result this far, if noise allows.
GOAL_DB = 40.0
#: A suspect is named when it explains this share of the residual, by this many standard errors.
TAIL_SHARE, NONLINEAR_SHARE, SIGMAS = 0.12, 0.1, 4.0
#: Failing that, a residual that rises by less than this factor with the echo is noise. If it rises
#: more, and the default filter gets no further than this, it is something that none can follow.
NOISE_FACTOR, POOR_DB = 4.0, 18.0
RESOLUTION_HZ = 16.0
#: Lags are summed in pieces of this length.
PIECE_S = 0.016


def explain(
    now: Interval, m: int, name: str, clear: list[bool], alone: bool
) -> dict[str, str] | None:
    """A message for each of `LIMITS` that holds for a microphone, or None if there is no telling.

    `clear` marks the recent undisturbed intervals; others and their neighbours are left out.
    `alone` says that nobody talked meanwhile.
    """
    rate, interval, estimate = now.samplerate, now.samplerate // INTERVALS_A_SECOND, now.estimate
    if not estimate.timebase:
        return None
    taps, floor = estimate.weights.shape[2], now.echoes[m].floor
    lead_in = round(min(0.012 * rate, taps / 8))
    steady = (now.stop - max(now.steady_since, now.mic.start)) // interval
    count = min(steady, len(clear), INTERVAL.count(MOST_S))
    calm = np.repeat(
        (np.convolve([True, *clear, True], (1, 1, 1), "valid") == 3)[len(clear) - count :], interval
    )
    if calm.sum() < LEAST_S * rate:
        return None
    start, beyond = now.stop - len(calm), round(BEYOND_S * rate)
    played = estimate.timebase.read(now.reference.read, start - taps - beyond, now.stop)
    echo = convolve(played[:, beyond + 1 :], estimate.weights[m : m + 1])[0]
    if not echo.any():
        return None
    mic = now.mic.read(start, now.stop)[m]
    noisy = not _follows(mic - echo, echo, interval)
    mic = mic * calm
    residual = (mic - echo) * calm
    heard, left = (float(each @ each) / calm.sum() for each in (mic, residual))
    erle_db = decibels(heard) - decibels(left)
    if erle_db >= GOOD_DB or not float(echo @ echo):
        return {}

    shares = _Shares(residual, played.shape[1], rate)
    bends = np.concatenate((*_bends(played), *_bends(np.pad(echo, (taps + beyond, 0))[None])[1:]))
    by_lag = shares.by_lag(np.concatenate((played, bends)))
    lags = by_lag[: len(played)].sum(axis=0)
    late = shares.pieces(lags, taps, taps + beyond)
    # Music repeats itself, and then seems to explain the residual at any lag, even before it plays.
    elsewhere = abs(float(shares.pieces(lags, -beyond, -lead_in).sum()))
    bent = [shares.pieces(each, 0, taps // 2) for each in by_lag[len(played) : -1]]
    bent.append(shares.pieces(by_lag[-1], -lead_in, lead_in))
    found, bend = {}, max(map(_surely, bent))
    if (tail := _surely(late)) > TAIL_SHARE + 2 * elsewhere:
        goal_db = min(
            GOAL_DB - erle_db, 6 + decibels(max(left / (floor or left), 1 / max(1 - tail, 0.01)))
        )
        needed = estimate.settings.tail_ms + _needed_s(late, goal_db) * 1000
        needed = min(50 * math.ceil(needed / 50), MAX_TAIL_MS)
        found["tail_too_short"] = (
            f"The echo in {name} lasts longer than the tail of {estimate.settings.tail_ms:g} ms: "
            f"the rest is {min(tail, 1):.0%} of the residual. It needs about {needed:g} ms "
            f"(--tail-ms {needed:g})."
        )
    bent_surely = bend > NONLINEAR_SHARE + tail
    if bent_surely or (
        alone
        and estimate.models_error
        and not (tail > TAIL_SHARE / 2 or noisy or erle_db > POOR_DB)
    ):
        what = "Distortion" if bent_surely else "Something non-linear or unsteady"
        found["nonlinear"] = (
            f"{what} limits the result in {name} to {erle_db:.0f} dB; no linear filter can cancel "
            "it. Lower the playback level, and switch off limiters, effects and automatic gain."
        )
    if noisy and not found and erle_db < NOISY_DB:
        found["noise_limited"] = (
            f"Background noise limits the result in {name} to {erle_db:.0f} dB. Raise the playback "
            "level or quieten the room. The path itself still improves with time."
        )
    return found


class _Shares:
    """What share of a residual a signal explains. Signals end where the residual does."""

    def __init__(self, residual: Floats, frames: int, samplerate: int) -> None:
        self._size, self._rate = next_fast_len(frames + samplerate // 10, real=True), samplerate
        self._counted = len(residual)
        odd = np.arange(len(residual)) * 6 // len(residual) % 2 == 1
        halves = np.pad(residual * np.stack((odd, ~odd)), ((0, 0), (frames - len(residual), 0)))
        self._halves = rfft(halves / np.linalg.norm(residual), self._size)

    def by_lag(self, signals: Floats) -> Floats:
        """Each signal's share at each lag. Negative lags count from the end."""
        spectra = rfft(_normalised(signals), self._size)
        width, bins = max(round(RESOLUTION_HZ * self._size / self._rate), 1), spectra.shape[1]
        power = np.add.reduceat(np.square(np.abs(spectra)), np.arange(0, bins, width), axis=1)
        power = power / width + 1e-6 * power.mean(axis=1, keepdims=True) + 1e-30
        white = spectra.conj() * np.repeat(power**-0.5, width, axis=1)[:, :bins]
        first, second = (irfft(half * white, self._size) for half in self._halves)
        shares: Floats = first * second * (4 * signals.shape[1] / self._counted)
        return shares

    def pieces(self, shares: Floats, first: int, last: int) -> Floats:
        """The sums over each piece of these lags."""
        starts = np.arange(0, last - first, round(PIECE_S * self._rate))
        return np.add.reduceat(shares[np.arange(first, last)], starts)


def _follows(residual: Floats, echo: Floats, interval: int) -> bool:
    """Whether the residual is much louder in the echo's loud intervals than in its quiet ones."""
    left, estimated = (
        np.square(each).reshape(-1, interval).sum(axis=1) for each in (residual, echo)
    )
    by_level, quarter = left[estimated.argsort()], len(left) // 4
    return bool(np.median(by_level[-quarter:]) > NOISE_FACTOR * np.median(by_level[:quarter]))


def _normalised(signals: Floats) -> Floats:
    peaks: Floats = np.abs(signals).max(axis=1, keepdims=True)
    return signals / (peaks + np.float32(1e-30))


def _bends(signals: Floats) -> tuple[Floats, Floats]:
    """Even and odd distortion of (channels, frames), less the part of each that is linear."""
    x = _normalised(signals)
    square = x * x
    power, fourth = (each.mean(axis=1, keepdims=True) for each in (square, square * square))
    return square - power, x * (square - fourth / (power + np.float32(1e-30)))


def _surely(shares: Floats) -> float:
    """Their sum, if the negative ones show that chance can't explain it."""
    total, chance = float(shares.sum()), math.sqrt(2) * float(np.linalg.norm(shares[shares < 0]))
    return total if total > SIGMAS * chance else 0.0


def _needed_s(shares: Floats, goal_db: float) -> float:
    """How much longer the tail must be for what lies past it to fall by `goal_db`."""
    reached = np.maximum.accumulate(np.cumsum(shares)) / shares.sum()
    half, most = (PIECE_S * (np.searchsorted(reached, each) + 1) for each in (0.3, 0.8))
    return float(most + (most - half) / 5.4 * max(goal_db - 7, 0))
