"""Playback on the microphone's clock, by itself."""

import numpy as np
import pytest

from rtlms.canceller.playback import Playback


def laid_out(blocks, frames, rate=8000, playback_rate=8000):
    """`blocks` are {the microphone's frame: samples}."""
    playback = Playback(rate, playback_rate, 1)
    for now in range(0, frames, 80):
        if now in blocks:
            playback.put(np.float32(blocks[now])[None], lambda: False)
        playback.clock = now + 80
        playback.advance(now + 80)
    return playback.read(0, frames)[0]


def test_a_block_follows_the_last_unless_the_queue_ran_dry_for_longer_than_jitter():
    blocks = {80: np.full(500, 1), 160: np.full(100, 2), 1200: np.full(50, 3), 2400: np.full(9, 4)}
    expected = np.repeat([0, 1, 2, 3, 0, 4, 0], [80, 500, 100, 50, 1670, 9, 791])
    np.testing.assert_array_equal(laid_out(blocks, 3200), expected)


@pytest.mark.parametrize("playback_rate", [22_050, 24_000, 48_000])
def test_resampling_keeps_the_time_and_drops_what_would_alias(playback_rate):
    time_s = np.arange(playback_rate) / playback_rate
    played = np.sin(2 * np.pi * 3000 * time_s) + np.sin(2 * np.pi * 4600 * time_s)
    reference = laid_out({0: played}, 8000, playback_rate=playback_rate)
    expected = np.sin(2 * np.pi * 3000 * np.arange(8000) / 8000)
    np.testing.assert_allclose(reference[100:-100], expected[100:-100], atol=5e-4)
