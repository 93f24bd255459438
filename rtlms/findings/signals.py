"""Findings that the signals show by themselves: silence, clipping, gaps and bad samples."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from rtlms.findings.board import Board
from rtlms.tracking.canceller import Canceller
from rtlms.tracking.scoring import decibels

#: Counts are of 100 ms intervals. A reference is silent after this many; a microphone, that.
REFERENCE_PATIENCE, MIC_PATIENCE = 30, 10
#: A reference that has never passed this level, and has left no echo, is silent.
SILENT_REFERENCE_DB = -80.0
#: References whose difference has this share of their power, or less, are the same.
IDENTICAL_SHARE = 1e-6


class SignalWatch:
    """Updated after each interval."""

    def __init__(self, canceller: Canceller, board: Board) -> None:
        self._canceller, self._board, self._rate = canceller, board, canceller.samplerate
        self._silent = [0] * len(canceller.mic.dc)
        self._reference_powers: deque[float] = deque([0.0], maxlen=11)
        self._loudest = self._sum_power = self._difference_power = 0.0
        self._intervals = self._gap_end = self._bad_count = 0
        self._bad: list[tuple[int, str, int, int]] = []  # frame, side, channel and count
        self._first_bad = ""

    @property
    def recent_reference_power(self) -> float:
        """The most over the last second."""
        return max(self._reference_powers)

    @property
    def identical_references(self) -> bool:
        return self._difference_power < IDENTICAL_SHARE * self._sum_power

    def is_silent(self, mic: int) -> bool:
        """Whether a microphone, counted from 1, or the reference is too silent for an echo."""
        return self._board.is_active("reference_silent") or self._board.is_active("mic_silent", mic)

    def bad_samples(self, side: str, places: NDArray[np.intp]) -> None:
        """Note the (frame, channel) of samples that were no numbers; report them in their turn."""
        if len(places):
            intervals = (10 * places[:, 0] + 9) // self._rate
            _, firsts, counts = np.unique(intervals, return_index=True, return_counts=True)
            for (frame, channel), count in zip(
                places[firsts].tolist(), counts.tolist(), strict=True
            ):
                self._bad.append((frame, side, channel, count))

    def frames_lost(self, frame: int, frames: int, total: int) -> None:
        self._gap_end = frame + frames
        self._board.happen(
            frame,
            self._gap_end,
            "dropout",
            f"{total:,} frames were lost, the last {frames:,} at {frame / self._rate:.1f} s. They "
            "are silence in the result and were not learned from. Check the device, and the "
            "machine's load.",
        )

    def update(self, start: int, echo_found: bool) -> None:
        c, gap = self._canceller, start < self._gap_end
        self._intervals += not gap
        self._report_bad_samples()
        self._reference_powers.append(power := float(c.reference.power.sum()))
        self._loudest = max(self._loudest, power)
        self._watch_reference(self._intervals >= REFERENCE_PATIENCE and not echo_found)
        if len(c.reference.dc) > 1:
            self._compare_references(start, power)
        for m, heard in enumerate(c.mic.power.tolist()):
            self._silent[m] = 0 if heard or gap else self._silent[m] + 1
            if self._silent[m] >= MIC_PATIENCE:
                self._report_silent(m + 1)
            if c.mic.clipped[m]:
                self._board.happen(
                    start,
                    c.now,
                    "mic_clipping",
                    f"{self._board.name(m + 1).capitalize()} clips, last at "
                    f"{c.now / self._rate:.1f} s. No linear filter can cancel that. Lower its "
                    "gain or the playback level.",
                    m + 1,
                )

    def finish(self, echo_found: bool) -> None:
        """Say what a short stream has not had the time to show."""
        c = self._canceller
        self._report_bad_samples()
        played, heard = (
            each.history.read(each.history.start, c.now) for each in (c.reference, c.mic)
        )
        if played.size:
            self._loudest = max(self._loudest, float(played.var(axis=1).sum()))
            self._watch_reference(not echo_found)
        if self._intervals < MIC_PATIENCE and heard.size and not self._gap_end:
            for m in np.flatnonzero(~heard.any(axis=1)).tolist():
                self._report_silent(m + 1)

    def _report_silent(self, mic: int) -> None:
        now = self._canceller.now
        self._board.happen(
            now,
            now,
            "mic_silent",
            f"{self._board.name(mic).capitalize()} gives only zeros. It is muted, or this program "
            "has no permission to use it: check the mute switch and the system's privacy settings.",
            mic,
        )

    def _report_bad_samples(self) -> None:
        now = self._canceller.now
        if not (due := sorted(each for each in self._bad if each[0] < now)):
            return
        self._bad = [each for each in self._bad if each[0] >= now]
        self._bad_count += sum(each[3] for each in due)
        frame, side, channel, _ = due[0]
        place = f"frame {frame} ({frame / self._rate:.3f} s) of {side} channel {channel + 1}"
        self._first_bad = self._first_bad or place
        what = "A sample is" if self._bad_count == 1 else f"{self._bad_count:,} samples are"
        self._board.happen(
            frame,
            now,
            "bad_samples",
            f"{what} NaN or infinite, first at {self._first_bad}. Zero was used instead. "
            "Check the program that made the audio.",
        )

    def _watch_reference(self, overdue: bool) -> None:
        silent = overdue and decibels(self._loudest) < SILENT_REFERENCE_DB
        message = (
            "The reference is silent, so there is no echo to look for. Check that it is the signal "
            "that goes to the loudspeaker, and its channel (--reference-channels)."
        )
        self._board.state(self._canceller.now, "reference_silent", message if silent else None)

    def _compare_references(self, start: int, power: float) -> None:
        c = self._canceller
        left, right = c.reference.history.read(start, c.now)
        self._sum_power += power
        self._difference_power += float((left - right).var())
        message = (
            "Both reference channels carry the same signal, so they count as one. To tell two "
            "loudspeakers apart, play different signals on them."
        )
        same = self.identical_references
        self._board.state(c.now, "identical_references", message if same else None)
