"""Findings that the signals show by themselves: silence, clipping, gaps and bad samples."""

import numpy as np

from rtlms.dsp.decibels import decibels
from rtlms.findings.board import Board
from rtlms.measurement.measurement import Measurement
from rtlms.measurement.presence import MUTED
from rtlms.tracking.interval import INTERVAL, Interval

#: A reference is silent after so long.
REFERENCE_PATIENCE = INTERVAL.count(3)
#: A reference that has never passed this level, and has left no echo, is silent.
SILENT_REFERENCE_DB = -80.0


class SignalWatch:
    """Updated after each interval."""

    def __init__(self, samplerate: int, board: Board) -> None:
        self._board, self._rate = board, samplerate
        self._loudest = 0.0
        self._intervals = self._gap_end = self._bad_count = 0
        self._first_bad = ""

    def frames_lost(self, frame: int, frames: int, total: int) -> None:
        self._gap_end = frame + frames
        self._board.happen(
            frame,
            self._gap_end,
            "dropout",
            f"{total:,} frames were lost, the last {frames:,} at {frame / self._rate:.1f} s. They "
            "are silence in the result and were not learned from. Unless another finding gives "
            "the cause, check the device and the machine's load.",
        )

    def update(self, interval: Interval, run: Measurement) -> None:
        self._report_bad_samples(interval)
        if interval.final:
            self._finish(interval)
            return
        now, gap = interval.stop, interval.start < self._gap_end
        self._intervals += not gap
        self._loudest = max(self._loudest, sum(each.power for each in interval.reference_levels))
        self._watch_reference(interval, self._intervals >= REFERENCE_PATIENCE)
        same = (
            "Both reference channels carry the same signal, so they count as one. To tell two "
            "loudspeakers apart, play different signals on them."
        )
        self._board.state(now, "identical_references", same if run.identical_references else None)
        for m, levels in enumerate(interval.mic_levels):
            muted_at = run.mics[m].presence.muted_at
            if muted_at is not None and not (run.lead and run.lead.swapped):
                self._report_silent(muted_at, now, m + 1)
            if levels.clipped:
                self._board.happen(
                    interval.start,
                    now,
                    "mic_clipping",
                    f"{self._board.name(m + 1).capitalize()} clips, last at "
                    f"{now / self._rate:.1f} s. No linear filter can cancel that. Lower its "
                    "gain or the playback level.",
                    m + 1,
                )

    def _finish(self, interval: Interval) -> None:
        """Say what a short stream has not had the time to show."""
        played, heard = interval.reference.samples, interval.mic.samples
        if played.size:
            self._loudest = max(self._loudest, float(played.var(axis=1).sum()))
            self._watch_reference(interval, overdue=True)
        if self._intervals < MUTED and heard.size and not self._gap_end:
            for m in np.flatnonzero(~heard.any(axis=1)).tolist():
                self._report_silent(0, interval.stop, m + 1)

    def _report_silent(self, since: int, now: int, mic: int) -> None:
        self._board.happen(
            since,
            now,
            "mic_silent",
            f"{self._board.name(mic).capitalize()} gave only zeros from {since / self._rate:.1f} s "
            "on. It is muted, or this program has no "
            "permission to use it: check the mute switch and the system's privacy settings.",
            mic,
        )

    def _report_bad_samples(self, interval: Interval) -> None:
        if not (due := interval.bad_samples):
            return
        self._bad_count += sum(each.total for each in due)
        frame, side, channel, _ = due[0]
        place = f"frame {frame} ({frame / self._rate:.3f} s) of {side} channel {channel + 1}"
        self._first_bad = self._first_bad or place
        what = "A sample is" if self._bad_count == 1 else f"{self._bad_count:,} samples are"
        self._board.happen(
            frame,
            interval.stop,
            "bad_samples",
            f"{what} NaN or infinite, first at {self._first_bad}. Zero was used instead. "
            "Check the program that made the audio.",
        )

    def _watch_reference(self, interval: Interval, overdue: bool) -> None:
        unheard = overdue and not any(interval.estimate.found)
        silent = unheard and decibels(self._loudest) < SILENT_REFERENCE_DB
        message = (
            "The reference is silent, so there is no echo to look for. Check that it is the signal "
            "that goes to the loudspeaker, and its channel (--reference-channels)."
        )
        self._board.state(interval.stop, "reference_silent", message if silent else None)
