import threading

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.sources.ring import Ring
from rtlms.sources.source import Gap


def numbered(start, count):
    return np.arange(start, start + count, dtype=np.float32)[:, None]


def follow(item, position):
    """Check that each frame holds its own number in the stream, and return the next position."""
    if isinstance(item, Gap):
        return position + item.frames
    np.testing.assert_array_equal(item, np.hstack([numbered(position, len(item))] * 2) * [1, -1])
    return position + len(item)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(1, 40), st.lists(st.tuples(st.sampled_from("wwrl"), st.integers(1, 50))))
def test_every_frame_comes_out_in_its_place_or_is_counted_as_lost(capacity, steps):
    ring, written, read = Ring(capacity, 2), 0, 0
    for step, count in steps:
        if step == "r":
            read = follow(ring.read(count), read)
            continue
        if step == "w":
            ring.write(numbered(written, count), -numbered(written, count))
        else:
            ring.lose(count)
        written += count
    while (after := follow(ring.read(7), read)) > read:
        read = after
    assert read == written


def test_a_full_ring_takes_nothing_until_it_is_half_empty():
    ring = Ring(100, 1)
    ring.write(numbered(0, 100))
    ring.write(numbered(100, 10))
    ring.read(20)
    ring.write(numbered(110, 10))
    ring.read(40)
    ring.write(numbered(120, 10))
    assert len(ring.read(100)) == 40
    assert ring.read(100) == Gap(20)
    np.testing.assert_array_equal(ring.read(100), numbered(120, 10))


def test_two_threads_agree_on_every_frame():
    ring, total = Ring(500, 2), 300_000

    def write():
        for start in range(0, total, 30):
            ring.write(numbered(start, 30), -numbered(start, 30))

    writer = threading.Thread(target=write)
    writer.start()
    position = 0
    while position < total:
        position = follow(ring.read(64), position)
    writer.join()
    assert position == total
