import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.analysis.masks import bridged, widened


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.booleans(), max_size=30), st.integers(0, 5), st.integers(0, 5))
def test_masks_widen_and_bridge_as_plain_loops_do(flags, before, after):
    mask, trues = np.array(flags, bool), [n for n, flag in enumerate(flags) if flag]
    frames = range(len(flags))
    assert widened(mask, before, after).tolist() == [
        any(at - before <= n <= at + after for at in trues) for n in frames
    ]
    assert bridged(mask, before).tolist() == [
        any(a <= n <= b and b - a <= before + 1 for a in trues for b in trues) for n in frames
    ]
