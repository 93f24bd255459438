"""Takes the estimate out of the microphone, and suppresses the echo that this leaves."""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats, Spectrum
from rtlms.canceller import near_end, noise, placement, residual_echo
from rtlms.canceller.fit import judge_fit, subtract
from rtlms.canceller.gain import suppress
from rtlms.canceller.near_end import detect_talker
from rtlms.canceller.noise import ROUGH, track_noise
from rtlms.canceller.placement import cover_first_sound, follow_turn, is_searching
from rtlms.canceller.playback import Playback
from rtlms.canceller.reference_spectra import ReferenceSpectra
from rtlms.canceller.residual_echo import learn_terms, model_residual, scale_to_hop
from rtlms.canceller.sizes import HOP, hop_frames
from rtlms.canceller.spectra import HEARD, PREDICTED, WHITE, ShortTimeSpectra
from rtlms.canceller.state import RECORD, ROWS
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.decibels import decibels
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import flush_denormals, restore_denormals
from rtlms.settings import Settings
from rtlms.tracking.interval import Predictor

#: The rows of the spectra that it keeps.
_CORRECTION, _ERROR, _REMOVED = range(3)
#: A frame is full after so many hops of sound.
FULL = 3
#: The estimate fits, or no longer does, with under so many loud hops since it surely did.
FITS, MISFITS = HOP.count(0.05), HOP.count(0.15)


@compiled
class Suppressor(Compiled):
    """One microphone's."""

    _spectra: ShortTimeSpectra
    _reference: ReferenceSpectra
    _s: Floats
    _own: Spectrum
    _terms: Floats
    _edges: NDArray[np.intp]
    _minima: Floats
    _cosines: Floats
    _records: NDArray[np.void]

    def __init__(self, samplerate: int, settings: Settings, playback: Playback) -> None:
        self._hop, self._spectra = hop_frames(samplerate), ShortTimeSpectra(samplerate)
        window = self._spectra.window
        self._reference = ReferenceSpectra(playback, settings, window, self._hop)
        bins, bin_hz = len(window) // 2 + 1, samplerate / len(window)
        self._edges = residual_echo.band_edges(bins, bin_hz)
        self._terms = np.outer(residual_echo.FIRST_TERMS, np.ones(len(self._edges) - 1))
        self._s, self._own = np.zeros((ROWS, bins)), np.zeros((3, bins), np.complex64)
        self._minima, self._records = np.full((noise.STRETCHES, bins), np.inf), np.zeros(1, RECORD)
        self._cosines = near_end.combs(bins, bin_hz)
        self._now = now = self._records[0]
        now["bin_hz"], now["quiet_hops"] = bin_hz, placement.ECHO_DELAY
        now["heard_share"], now["left_share"] = 1, placement.FIRST_LEFT

    @property
    def near_end_active(self) -> bool:
        return bool(self._now["active"])

    def fits(self) -> bool:
        return bool(self._now["unfit_hops"] < FITS and self._now["alone_hops"])

    @property
    def misfits(self) -> bool:
        return bool(self._now["unfit_hops"] >= MISFITS)

    def unheard(self) -> bool:
        """Whether playback has stopped sounding, though the reference goes on."""
        now = self._now
        cut_short = now["interrupted"] and now["unfit_hops"] >= placement.UNFIT
        return bool(cut_short or now["heard_share"] < placement.UNHEARD_SHARE)

    @property
    def erle_db(self) -> float | None:
        """Of the linear filter, over the last seconds of the echo alone."""
        mic, error, hops = (float(self._now[f"alone_{each}"]) for each in ("mic", "error", "hops"))
        return decibels(mic) - decibels(error) if hops >= placement.ALONE else None

    def begin_turn(self, predictor: Predictor | None) -> None:
        """Playback begins anew, and its echo may not come when it last did."""
        now = self._now
        now["heard_share"], now["interrupted"] = 1, False
        if predictor:
            now["doubt_wait"] = max(predictor.first_arrival // self._hop, 0) + FULL
            now["doubt_left"], now["doubt_fits"] = placement.DOUBT, 0

    def step(
        self,
        now: int,
        mic: Floats,
        echo: Floats,
        predictor: Predictor | None,
        placed: bool,
        clean: Floats,
    ) -> None:
        """Take the hop that ends at the frame `now`, and set `clean` to the one before it."""
        self._reference.advance(now, predictor)
        self._step(now // self._hop, mic, echo, placed, clean)

    @kernel
    def _step(self, hops: int, hop: Floats, echo: Floats, placed: bool, clean: Floats) -> None:
        s, own, terms, edges, now = self._s, self._own, self._terms, self._edges, self._records[0]
        mode, frame = flush_denormals(), self._spectra.spectra
        played, mic = self._reference.fill(hops, placed, s), frame[HEARD]
        self._spectra.analyse(hop, echo)
        now.sounding_hops = now.sounding_hops + 1 if mic[1] != 0 else 0
        judge_fit(mic, frame[PREDICTED], s, now)
        subtract(mic, frame[PREDICTED], own[_CORRECTION], own[_ERROR], s, now)
        if now.sounding_hops >= FULL:
            track_noise(self._minima, s, now)
        model_residual(terms, edges, s, now)
        now.blind = False
        if placed:
            follow_turn(s, now)
        elif is_searching(now):
            cover_first_sound(played, s, now)
        scale_to_hop(s, now)
        detect_talker(self._cosines, now.blind > 0 or now.noise_hops < ROUGH, s, now)
        suppress(mic, own[_ERROR], frame[WHITE], own[_REMOVED], s, now)
        if placed and not now.doubt_left:
            learn_terms(terms, edges, s, now)
        restore_denormals(mode)
        self._spectra.take_out(own[_REMOVED:], clean)
