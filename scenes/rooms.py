"""Measurements of a room whose response is known, and the classical ways to evaluate them."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.optimize import minimize_scalar
from scipy.signal import csd, fftconvolve, resample, welch

from rtlms.sources.device.probe import PINK_CORNER_HZ

LATENCY_S = 0.061
#: What is scored starts this long before the latency, and is that much shorter than the tail.
LEAD_S, SHORTER_S = 0.002, 0.02


def pink(samplerate, seconds, seed=0):
    frames = round(seconds * samplerate)
    slope = np.maximum(np.fft.rfftfreq(frames, 1 / samplerate), PINK_CORNER_HZ) ** -0.5
    return irfft(rfft(np.random.default_rng(seed).standard_normal(frames)) * slope, frames)


def drifting(signal, ppm):
    """As a clock that is fast by so much records it."""
    padded = np.pad(signal, (0, -len(signal) % 10_000 + 10_000))
    return resample(padded, round(len(padded) * (1 + ppm / 1e6)))[: len(signal)]


@dataclass(frozen=True)
class Recording:
    samplerate: int
    reference: np.ndarray
    mic: np.ndarray
    #: The response from lag 0 on, and the lags over which an estimate is scored.
    truth: np.ndarray
    lags: slice

    def error_db(self, path, first_lag=0):
        """The error of a path that starts at this lag, against the response."""
        whole = np.pad(path, (max(first_lag, 0), self.lags.stop))[max(-first_lag, 0) :]
        truth = self.truth[self.lags]
        return 10 * np.log10(np.sum((whole[self.lags] - truth) ** 2) / (truth @ truth))

    def overstated_db(self, snapshot):
        """The error that a snapshot states over its true one, at the frequencies where it does."""
        path, stated = snapshot.path[0, 0], snapshot.response_error[0]
        truth = np.pad(self.truth, len(path))[len(path) + snapshot.ir_offset_samples :][: len(path)]
        errors = np.abs(rfft(path - truth, 4 * len(path))) ** 2
        stated = stated[np.round(np.linspace(0, len(stated) - 1, len(errors))).astype(int)]
        return 10 * np.log10(stated[known := np.isfinite(stated)].sum() / errors[known].sum())

    def deconvolution_db(self):
        """Regularised FFT deconvolution, with whichever regularisation errs least."""
        size = next_fast_len(len(self.mic) + self.lags.stop, real=True)
        played, heard = rfft(self.reference, size), rfft(self.mic, size)
        power, cross = np.abs(played) ** 2, played.conj() * heard
        ridges = power.mean() * 10 ** np.arange(-8, 1.1, 0.5)
        return min(self.error_db(irfft(cross / (power + each), size)) for each in ridges)

    def welch_db(self):
        """Welch's H1, told the latency, with whichever segment length errs least."""
        first, errors = self.lags.start, [np.inf]
        played, heard = self.reference[: len(self.reference) - first], self.mic[first:]
        for seconds in 2.0 ** np.arange(-3, 5):
            if (size := round(seconds * self.samplerate)) <= len(heard):
                options = {"nperseg": size, "detrend": False}
                response = csd(played, heard, **options)[1] / (welch(played, **options)[1] + 1e-30)
                errors.append(self.error_db(irfft(response), first))
        return min(errors)


def record(signal, response, samplerate, snr_db, tail_s, talk=None, seed=99):
    """`signal` played in a room, in white noise. `talk` is as loud as the echo, for a third of it.

    The recording goes on until the echo has ended, which FFT deconvolution needs.
    """
    latency, tail = round(LATENCY_S * samplerate), round(tail_s * samplerate)
    truth = np.pad(response / np.linalg.norm(response), (latency, tail))
    reference = np.pad(0.05 * signal / signal.std(), (0, latency + tail))
    mic = fftconvolve(reference, truth)[: len(reference)]
    level = np.sqrt(mic @ mic / len(signal))
    mic += level * 10 ** (-snr_db / 20) * np.random.default_rng(seed).standard_normal(len(mic))
    if talk is not None:
        third = len(signal) // 3
        mic[third : 2 * third] += level * np.resize(talk, third) / np.resize(talk, third).std()
    first = latency - round(LEAD_S * samplerate)
    lags = slice(first, first + tail - round(SHORTER_S * samplerate))
    return Recording(samplerate, reference, mic, truth, lags)


def shifted_error_db(path, response):
    """A path's error at whichever delay fits best, as under drift each moment has its own."""
    size = 2 * next_fast_len(len(path) + len(response), real=True)
    found, truth = rfft(path.astype(float), size), rfft(response.astype(float), size)
    whole, turn = irfft(found * truth.conj()).argmax(), np.linspace(0, np.pi, len(truth))

    def error(part):
        return np.sum(np.abs(found - truth * np.exp(-1j * turn * (whole + part))) ** 2)

    least = minimize_scalar(error, bounds=(-1, 1), options={"xatol": 1e-6}).fun
    return 10 * np.log10(least / np.sum(np.abs(truth) ** 2))


def true_figures(response, samplerate):
    """ISO 3382-1's figures by the octave's nominal centre, from pyfar's filters and pyrato."""
    import pyfar
    import pyrato

    start = int(np.argmax(response**2 >= 0.01 * np.max(response**2)))
    response, figures = np.pad(response, (0, samplerate)), {}

    def octave(taps, hz):
        signal = pyfar.Signal(taps, samplerate)
        return pyfar.dsp.filter.fractional_octave_bands(
            signal, 1, frequency_range=(hz, hz)
        ).time.ravel()

    def clarity_db(hz, split_s):
        early = np.arange(len(response)) < start + round(split_s * samplerate)
        before, after = (np.sum(octave(response * part, hz) ** 2) for part in (early, ~early))
        return 10 * np.log10(before / after)

    for hz in (125, 250, 500, 1000, 2000, 4000):
        if hz * 2**0.5 < samplerate / 2:
            band = pyfar.Signal(octave(response, hz)[start:], samplerate)
            curve = pyrato.edc.schroeder_integration(band)
            curve.time = np.maximum(curve.time / curve.time[..., :1], 1e-30)
            figures[hz] = {
                f"{name.lower()}_s": pyrato.parameters.reverberation_time_linear_regression(
                    curve, name
                ).item()
                for name in ("EDT", "T20", "T30")
            } | {"c50_db": clarity_db(hz, 0.05), "c80_db": clarity_db(hz, 0.08)}
    return figures
