"""Two streams whose samples are the time of their taking, so that a pair shows its own error."""

import numpy as np
import pytest

from rtlms.sources.device.pairing import LASTING_S, MAX_OFFSET_S, Pairing
from rtlms.sources.source import Gap

RATE = 8000
#: Times count from here, so that no true sample is near zero.
EPOCH_S = 10.0


class Stream:
    """Delivers in bursts. During `pause` it is `late`, or loses frames `flagged` or `silently`."""

    def __init__(self, burst_s, rate=RATE, ppm=0, start_s=0.0, pause=(0, 0), how="late"):
        self.rate, self._true_rate = rate, rate * (1 + ppm * 1e-6)
        self._burst, self._start_s = round(burst_s * rate), start_s
        self._pause, self._how, self._sent = pause, how, 0

    def deliver(self, now):
        begin, end = self._pause
        total = max(int((now - self._start_s) * self._true_rate) // self._burst * self._burst, 0)
        if begin <= now < end:
            total = self._sent
        elif 0 < end <= now and self._how != "late":
            lost, self._pause = round((end - begin) * self.rate), (0, 0)
            self._sent += lost
            if self._how == "flagged":
                return Gap(lost)
        times = EPOCH_S + self._start_s + np.arange(self._sent, total) / self._true_rate
        self._sent = max(total, self._sent)
        return times[:, None].astype(np.float32)


def run(reference, mic, seconds):
    """The (reference, mic) of each frame, which is NaN in gaps, and the count of slips."""
    pairing, pairs = Pairing(RATE, reference.rate, 1, 1), []
    for now in np.arange(0, seconds, 0.007):
        for item in pairing.add(reference.deliver(now), mic.deliver(now)):
            pairs.append(np.full((item.frames, 2), np.nan) if isinstance(item, Gap) else item)
    return *np.concatenate(pairs).T, pairing.slips


@pytest.mark.parametrize("rate", [RATE, 44_100])
@pytest.mark.parametrize("start_s", [0.0, -1.3, 0.7])
def test_equal_clocks_keep_one_small_offset_whichever_starts_first(start_s, rate):
    reference, mic, slips = run(Stream(0.048, rate, start_s=start_s), Stream(0.021), 10)
    offset = (reference - mic)[200:]
    assert slips == 0
    assert np.ptp(offset) < 1e-3
    assert abs(offset[0]) < 0.021
    assert len(mic) > 9 * RATE


def test_bursts_longer_than_the_limit_cause_no_slip():
    reference, mic, slips = run(Stream(0.25), Stream(0.01), 20)
    assert slips == 0
    assert abs(reference - mic).max() < 0.02


def test_a_stream_that_races_ahead_as_it_starts_costs_no_gap():
    racing = Stream(0.025)
    deliver = racing.deliver
    junk = [np.zeros((RATE // 5, 1), np.float32)] * 10
    racing.deliver = lambda now: junk.pop() if junk else deliver(now)
    reference, mic, slips = run(racing, Stream(0.021), 5)
    assert slips == 0
    assert abs(reference - mic)[RATE // 10 :].max() < 0.03


@pytest.mark.parametrize("ppm", [-2000, 2000])
def test_drift_is_slipped_away_seldom_and_each_slip_is_a_gap(ppm):
    reference, mic, slips = run(Stream(0.048, ppm=ppm), Stream(0.021), 280)  # 0.56 s in all
    assert slips == 5
    assert np.isnan(mic).sum() == pytest.approx(5 * MAX_OFFSET_S * RATE, rel=0.2)
    assert np.nanmax(abs(reference - mic)) < MAX_OFFSET_S + 0.03
    for times in (reference, mic):
        assert np.nanmax(abs(np.diff(times) - 1 / RATE)) < 1e-4


@pytest.mark.parametrize("how", ["flagged", "silently"])
@pytest.mark.parametrize(("side", "rate"), [(0, RATE), (0, 48_000), (1, RATE)])
def test_frames_that_one_stream_loses_are_a_gap_in_their_place_and_never_zeros(side, rate, how):
    streams = [Stream(0.02), Stream(0.02)]
    streams[side] = Stream(0.02, rate, pause=(3, 3.8), how=how)
    reference, mic, _ = run(*streams, 8)
    lost = np.flatnonzero(np.isnan(mic))
    assert len(lost) == lost[-1] + 1 - lost[0] == pytest.approx(0.8 * RATE, abs=0.02 * RATE)
    assert np.nanmin(reference[200:]) > 0.4 * EPOCH_S  # a resampler's edge falls to a half
    # The resampler may hold the last frames before a loss that it is not told of.
    misplaced = np.sum(abs(reference - mic) > 0.03)
    assert misplaced < (0 if rate == RATE else 0.15 * RATE) + 1


def test_a_loss_in_both_streams_counts_once():
    streams = (Stream(burst_s, pause=(3, 4), how="flagged") for burst_s in (0.02, 0.03))
    reference, mic, slips = run(*streams, 8)
    assert (np.isnan(mic).sum(), slips) == (pytest.approx(RATE, abs=0.03 * RATE), 0)
    assert np.nanmax(abs(reference - mic)) < 0.03


def test_a_stream_that_is_only_late_loses_nothing():
    reference, mic, slips = run(Stream(0.02, pause=(3, 3 + 2 * LASTING_S)), Stream(0.021), 8)
    assert slips == 0
    assert np.ptp(reference - mic) < 1e-4


def test_nothing_comes_out_once_a_stream_has_stopped_so_that_it_is_found_lost():
    _, mic, _ = run(Stream(0.02, pause=(3, 99)), Stream(0.021), 10)
    assert mic.max() == pytest.approx(EPOCH_S + 3, abs=0.05)
