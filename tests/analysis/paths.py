"""Snapshots of paths that are known, with a known error added."""

import numpy as np

from rtlms.settings import Settings
from rtlms.snapshot import MicState, Snapshot


def snapshot_of(path, samplerate, error_db=-90.0, band_hz=None, offset=0, shrink=False):
    """`path` is (taps,) or (mics, references, taps). Outside `band_hz` nothing was ever played.

    `shrink` zeroes the stretches that are below the noise, as an attractor does.
    """
    path = np.array(path, float, ndmin=3)
    mics, references, taps = path.shape
    error = np.sum(path**2) / (mics * references) * 10 ** (error_db / 10)
    learned = path + np.sqrt(error / taps) * np.random.default_rng(5).standard_normal(path.shape)
    if shrink:
        local = np.apply_along_axis(np.convolve, -1, path**2, np.ones(64) / 64, "same")
        learned *= local > error / taps
    response_error = np.full((mics, 257), error)
    if band_hz:
        hz = np.fft.rfftfreq(2 * taps, 1 / samplerate)
        spectrum = np.fft.rfft(learned, 2 * taps)
        edges = np.interp(hz, np.add(np.repeat(band_hz, 2), [-60, 0, 0, 200]), [0, 1, 1, 0])
        learned = np.fft.irfft(spectrum * edges)[..., :taps]
        grid = np.linspace(0, samplerate / 2, 257)
        response_error[:, (grid < band_hz[0]) | (grid > band_hz[1])] = np.inf
    return Snapshot(
        samplerate=samplerate,
        frames=10 * samplerate,
        settings=Settings(),
        path=learned.astype(np.float32),
        ir_offset_samples=offset,
        response_error=response_error,
        active_groups=np.ones((mics, references, 1), bool),
        group_size=taps,
        drift_ppm=None,
        dropped_frames=0,
        reference_db=(-26.0,) * references,
        reference_peak_db=(-12.0,) * references,
        mics=(MicState(0.0, 30.0, -30.0, -60.0, -20.0, False),) * mics,
        findings=(),
    )
