"""The lengths that the default filter's parts agree on."""

from numpy.typing import DTypeLike

from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.simd import LANES
from rtlms.dsp.smoothing import Cadence

#: The whitener and the spectra are renewed after each block of about this length. A filter that is
#: shorter has shorter blocks, and all its time constants shrink with them.
BLOCK = Cadence(0.032)
MIN_BLOCK = 64
#: The whitener's taps, as a share of a block.
ORDER_SHARE = 0.25
#: The groups' variances and the attraction are renewed after each epoch of this many updates.
EPOCH_BLOCKS = 3
EPOCH = Cadence(EPOCH_BLOCKS * BLOCK.step_s)


@compiled
class Sizes(Compiled):
    taps: int
    group: int
    groups: int  # of all references together
    references: int
    block: int
    bins: int
    order: int  # of the whitener
    padded: int  # the taps, filled up at the old end to whole lanes of whole groups
    partitions: int  # blocks of the reference that lie under the taps
    block_s: float

    def __init__(
        self, taps: int, group: int, references: int, samplerate: int, dtype: DTypeLike
    ) -> None:
        self.taps, self.group, self.references, self.dtype = taps, group, references, dtype
        wanted = max(min(BLOCK.step_s * samplerate, taps), MIN_BLOCK)
        self.block = block = MIN_BLOCK * fast_size(round(wanted / MIN_BLOCK))
        self.order = max(round(block * ORDER_SHARE / 16), 1) * 16
        self.padded = -(-taps // (group * LANES)) * group * LANES
        self.groups, self.bins = references * self.padded // group, block + 1
        self.partitions, self.block_s = taps // block + 1, block / samplerate
