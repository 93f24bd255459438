from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import next_fast_len

from rtlms.dsp.fft_sizes import even_size, fast_size


@given(st.integers(1, 3000) | st.integers(1, 1 << 32))
def test_the_sizes_are_scipys(least):
    assert fast_size(least) == next_fast_len(least, real=True)
    assert even_size(least) >= least
    assert even_size(least) % 2 == 0
