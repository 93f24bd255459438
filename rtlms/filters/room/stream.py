"""From samples to blocks: the residual at once, and the learning when a block is complete."""

from rtlms.arrays import Floats
from rtlms.filters.fir import correlate
from rtlms.filters.jit import kernel
from rtlms.filters.room.recursion import BATCH, GAIN, recurse
from rtlms.filters.room.spectra import account, analyse, fit_whitener, model_error, noise_share
from rtlms.filters.room.state import (
    BLOCKS,
    CROSS_ENERGY,
    CROSS_RECENT,
    ECHO_ENERGY,
    ECHO_RECENT,
    LEARNING,
    MIC_ENERGY,
    MIC_RECENT,
    MIC_TOTAL,
    REFERENCE_TOTAL,
    UNUSABLE,
    ZEROS,
    State,
)
from rtlms.filters.simd import LANES, flush_denormals, restore_denormals

#: This many zeros in a row are a muted microphone, which says nothing about the path.
MUTED_SAMPLES = 32
#: An estimate that makes the residual this much stronger than the microphone is scaled back.
HARMFUL = 1.15
HARM_BLOCKS = 6
#: The least share of the whitened residual that counts as noise, which bounds the step.
MIN_NOISE_SHARE = 0.05
#: A block whose expected step is smaller than this is not worth its time.
MIN_STEP = 1e-4
TOTAL_FADE = 0.998


@kernel
def _cancel(s: State, m: int, start: int, stop: int, out: Floats) -> None:
    """Subtract the estimate of the weights that the last whole block left."""
    mic, error, numbers, line = s.mic[m, start:stop], s.error[m, start:stop], s.numbers[m], s.line
    for ref in range(len(s.reference)):
        correlate(
            s.reference[ref], start + 1 - s.weights.shape[2], s.weights[m, ref], line, len(mic)
        )
        for n in range(len(mic)):
            error[n] = (error[n] if ref else mic[n]) - line[n]
    fade = 1 - 1 / (HARM_BLOCKS * s.block)
    dd, yy, dy = numbers[MIC_RECENT], numbers[ECHO_RECENT], numbers[CROSS_RECENT]
    dd_sum, yy_sum, dy_sum = numbers[MIC_ENERGY], numbers[ECHO_ENERGY], numbers[CROSS_ENERGY]
    zeros, unusable = numbers[ZEROS], numbers[UNUSABLE]
    for n in range(len(mic)):
        d = float(mic[n])
        y = d - error[n]
        zeros = zeros + 1 if d == 0 else 0
        if zeros >= MUTED_SAMPLES:
            out[n, m], unusable = 0, 2 * s.block
            continue
        harmful = dd - 2 * dy + yy > HARMFUL * dd
        out[n, m] = d - max(dy / yy, 0.0) * y if harmful else error[n]
        dd, yy, dy = fade * dd + d * d, fade * yy + y * y, fade * dy + d * y
        dd_sum, yy_sum, dy_sum = dd_sum + d * d, yy_sum + y * y, dy_sum + d * y
        unusable -= 1
    numbers[MIC_RECENT], numbers[ECHO_RECENT], numbers[CROSS_RECENT] = dd, yy, dy
    numbers[MIC_ENERGY], numbers[ECHO_ENERGY], numbers[CROSS_ENERGY] = dd_sum, yy_sum, dy_sum
    numbers[ZEROS], numbers[UNUSABLE] = zeros, unusable


@kernel(reorder=True, inner=True)
def _block_energy(signal: Floats, end: int, block: int) -> float:
    energy = 0.0
    for sample in signal[end - block : end]:
        energy += float(sample) ** 2
    return energy


@kernel
def _learn(s: State, end: int, count: int) -> None:
    """Learn from the block that ends at `end`, the stream's `count`-th."""
    newest, block, played = count % s.history.shape[1], s.block, 0.0
    for ref in range(len(s.reference)):
        analyse(s, s.reference[ref], end)
        played += _block_energy(s.reference[ref], end, block)
        spectrum, power = s.history[ref, newest], s.bins[1]
        for k in range(len(power)):
            spectrum[k] = power[k]
    anyone = False
    for m in range(len(s.mic)):
        numbers = s.numbers[m]
        numbers[LEARNING] = False
        if numbers[UNUSABLE] <= 0:
            if played:
                heard = _block_energy(s.mic[m], end, block)
                numbers[MIC_TOTAL] = TOTAL_FADE * numbers[MIC_TOTAL] + heard
                numbers[REFERENCE_TOTAL] = TOTAL_FADE * numbers[REFERENCE_TOTAL] + played
            analyse(s, s.error[m], end)
            if model_error(s, m, newest):
                numbers[LEARNING] = anyone = True
    if not anyone:
        return

    fit_whitener(s)
    padded, rows = s.weights.shape[2], s.lane_weights.shape[2]
    first, whitened = end - block + 1 - len(s.whitener), False
    for m in range(len(s.mic)):
        numbers = s.numbers[m]
        whole, echo = noise_share(s, m)
        if not numbers[LEARNING] or echo < MIN_STEP * whole:
            continue
        for ref in range(0 if whitened else len(s.reference)):
            white, lanes, oldest = s.white[ref], s.lanes[ref], first + 1 - padded - BATCH
            correlate(s.reference[ref], oldest, s.whitener, white, padded + block + 2 * BATCH)
            for row in range(len(lanes)):
                for lane in range(LANES):
                    lanes[row, lane] = white[lane * rows + row]
        whitened = True
        correlate(s.mic[m], first, s.whitener, s.line, block)
        noise, gain = max(whole - echo, MIN_NOISE_SHARE * whole), numbers[GAIN]
        w, p = s.lane_weights[m], s.lane_variances[m]
        recurse(s.white, s.lanes, s.line, w, p, noise, s.products, numbers)
        account(s, m, newest, numbers[GAIN] - gain)
        numbers[BLOCKS] += 1
        for ref in range(len(w)):
            for tap in range(padded - s.taps):  # the rest of a short last group is no part of it
                w[ref, tap % rows, tap // rows] = 0
            for lane in range(LANES):
                stretch = s.weights[m, ref, lane * rows :]
                for row in range(rows):
                    stretch[row] = w[ref, row, lane]


@kernel
def advance(s: State, reference: Floats, mic: Floats, at: int, frames: int, frozen: bool) -> None:
    """Turn `mic` into the residual, from sample `at` of the epoch and `frames` of the stream."""
    mode = flush_denormals()
    start = s.past + at
    for n in range(len(mic)):
        for ref in range(reference.shape[1]):
            s.reference[ref, start + n] = reference[n, ref]
        for m in range(mic.shape[1]):
            s.mic[m, start + n] = mic[n, m]
    done = 0
    while done < len(mic):
        count = min(s.block - (at + done) % s.block, len(mic) - done)
        for m in range(mic.shape[1]):
            _cancel(s, m, start + done, start + done + count, mic[done:])
            if frozen:
                s.numbers[m, UNUSABLE] = s.block + len(s.whitener)
        done += count
        if (at + done) % s.block == 0:
            _learn(s, start + done, (frames + done) // s.block)
    restore_denormals(mode)
