"""The lengths that the default filter's parts agree on."""

from dataclasses import dataclass

from numpy.typing import DTypeLike
from scipy.fft import next_fast_len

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


@dataclass(frozen=True)
class Sizes:
    taps: int
    group: int
    references: int
    block: int
    order: int  # of the whitener
    padded: int  # the taps, filled up at the old end to whole lanes of whole groups
    partitions: int  # blocks of the reference that lie under the taps
    block_s: float
    dtype: DTypeLike

    @property
    def groups(self) -> int:
        """Of all references together."""
        return self.references * self.padded // self.group

    @property
    def bins(self) -> int:
        return self.block + 1


def choose(taps: int, group: int, references: int, samplerate: int, dtype: DTypeLike) -> Sizes:
    wanted = max(min(BLOCK.step_s * samplerate, taps), MIN_BLOCK)
    block = MIN_BLOCK * next_fast_len(round(wanted / MIN_BLOCK), real=True)
    order = max(round(block * ORDER_SHARE / 16), 1) * 16
    padded = -(-taps // (group * LANES)) * group * LANES
    partitions = taps // block + 1
    block_s = block / samplerate
    return Sizes(taps, group, references, block, order, padded, partitions, block_s, dtype)
