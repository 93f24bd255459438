import numpy as np
import pytest

from rtlms.sources.device.pairing import MAX_OFFSET_S, Pairing

RATE = 1000


def run(ppm, seconds, head_start_s=0.0):
    """Two devices whose samples are the time of their taking, delivered in unequal bursts."""
    pairing, pairs, sent = Pairing(RATE, 1, 1), [], [0, 0]
    clocks = [(RATE * (1 + ppm * 1e-6), 48, -head_start_s), (RATE, 21, 0.0)]
    for now in np.arange(0, seconds, 0.031):
        arrived = []
        for side, (rate, burst, start) in enumerate(clocks):
            total = max(int((now - start) * rate) // burst * burst, 0)
            arrived.append(start + np.arange(sent[side], total)[:, None] / rate)
            sent[side] = total
        pairs.append(np.hstack(pairing.add(*arrived)))
    return np.concatenate(pairs).T


@pytest.mark.parametrize("head_start_s", [0.0, 1.3, -0.7])
def test_equal_clocks_keep_one_small_offset_whichever_starts_first(head_start_s):
    reference, mic = run(0, 30, head_start_s)
    assert np.ptp(reference - mic) < 1e-6
    assert abs(reference[0] - mic[0]) < 0.05


@pytest.mark.parametrize("ppm", [-2000, 2000])
def test_drift_is_slipped_away_seldom_and_costs_no_microphone_frame(ppm):
    reference, mic = run(ppm, 300)  # 0.6 s of offset in all
    np.testing.assert_allclose(np.diff(mic), 1 / RATE, atol=1e-6)
    offset = (reference - mic)[reference != 0]
    assert abs(offset).max() < MAX_OFFSET_S + 0.06
    assert 4 <= np.sum(abs(np.diff(offset)) > 0.01) <= 12
