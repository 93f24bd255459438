"""The arrays that the default filter's kernels work on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rtlms.arrays import Floats
from rtlms.filters.fir import CHUNK
from rtlms.filters.room.fourier import twiddles
from rtlms.filters.room.recursion import BATCH
from rtlms.filters.simd import LANES, aligned_zeros

#: The whitener and the spectra are renewed after each block of about this length.
BLOCK_S = 0.016
MIN_BLOCK = 64
#: The groups' variances and the attraction are renewed after each epoch of this many blocks.
EPOCH_BLOCKS = 6

#: The rows of `State.spectra`, each a power for each microphone and frequency.
(
    MISMATCH,  # the expected squared error of the frequency response
    EXCITATION,  # the reference, weighted along the tail as the groups' variances are
    ERROR_NOW,  # the residual over the last blocks
    ERROR_SLOW,
    NOISE,  # the least that ERROR_SLOW has lately been
    WANTED,  # what the whitener should flatten for this microphone
    LEARNED,  # over this epoch: the share of MISMATCH that the data could remove
    PLAYED,  # EXCITATION summed over this epoch
) = range(8)
#: The columns of `State.numbers`, for each microphone. The first six are `recurse`'s sums.
(
    BLOCKS,  # over this epoch, as the sums are: the blocks learned from
    MIC_ENERGY,
    ECHO_ENERGY,  # of the estimate
    CROSS_ENERGY,  # of the microphone with the estimate
    MIC_RECENT,  # those three again, fading from sample to sample
    ECHO_RECENT,
    CROSS_RECENT,
    ZEROS,  # samples of digital silence in a row
    UNUSABLE,  # samples still to pass before a block can be learned from
    SURPRISE,  # how far the residual's spectrum has lately stood above its model
    AGE,  # blocks whose residual was analysed
    MIC_TOTAL,  # the microphone's and the reference's energy in those blocks, slowly fading
    REFERENCE_TOTAL,
    LEARNING,  # whether the present block is learned from
) = range(6, 20)


class State(NamedTuple):
    """Axes are in the order microphone, reference, then lag (oldest first), time or frequency."""

    taps: int
    block: int
    past: int  # samples kept from before the epoch
    reference: Floats
    mic: Floats
    error: Floats
    weights: Floats  # padded at the old end to whole lanes of whole groups
    lane_weights: Floats  # the same, laid out for `recurse`
    lane_variances: Floats  # for each group; they sum to 1 over a microphone's taps
    history: Floats  # the reference's spectrum in each of the last blocks, a ring
    shares: Floats  # the variances of the taps that each of those blocks lies under, summed
    rates: Floats  # their squares likewise
    information: Floats  # over this epoch: what those taps were told, for each unit of variance
    spectra: Floats
    numbers: Floats
    window: Floats
    down: Floats
    across: Floats
    # The rest is scratch.
    frame: Floats
    bins: Floats
    band: Floats
    predictor: Floats
    whitener: Floats
    white: Floats
    lanes: Floats
    line: Floats
    products: Floats


def new_state(
    taps: int, group: int, references: int, mics: int, samplerate: int, dtype: DTypeLike
) -> State:
    """Zeroed state for a filter."""
    block = min(BLOCK_S * samplerate, taps)
    block = max(MIN_BLOCK * round(block / MIN_BLOCK), MIN_BLOCK)
    whitener = max(block // 4, LANES)
    stretch = -(-taps // (group * LANES))
    rows = stretch * group
    past = rows * LANES + 2 * block
    samples = past + EPOCH_BLOCKS * block + 2 * CHUNK
    blocks, bins = taps // block + 1, block + 1
    window = np.hanning(2 * block + 2)[1:-1]
    down, across = twiddles(2 * block)
    return State(
        taps=taps,
        block=block,
        past=past,
        reference=np.zeros((references, samples), dtype),
        mic=np.zeros((mics, samples), dtype),
        error=np.zeros((mics, samples), dtype),
        weights=aligned_zeros((mics, references, rows * LANES), dtype),
        lane_weights=aligned_zeros((mics, references, rows, LANES), dtype),
        lane_variances=aligned_zeros((mics, references, stretch, LANES), dtype),
        history=np.zeros((references, blocks, bins), np.float32),
        shares=np.zeros((mics, references, blocks), np.float32),
        rates=np.zeros((mics, references, blocks), np.float32),
        information=np.zeros((mics, references, blocks)),
        spectra=np.zeros((PLAYED + 1, mics, bins)),
        numbers=np.zeros((mics, LEARNING + 1)),
        window=(window / np.linalg.norm(window)).astype(dtype),
        down=down,
        across=across,
        frame=aligned_zeros(6 * block, np.float32),
        bins=np.zeros((2, bins)),
        band=np.zeros((2, bins), np.float32),
        predictor=np.zeros((2, whitener)),
        whitener=np.zeros(whitener, dtype),
        white=np.zeros((references, rows * LANES + block + 2 * BATCH + CHUNK), dtype),
        lanes=aligned_zeros((references, rows + block + 2 * BATCH, LANES), dtype),
        line=np.zeros(block + CHUNK, dtype),
        products=np.zeros((BATCH, block + 1), dtype),
    )
