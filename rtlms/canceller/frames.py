"""Frames as applications hold them: int16 or float arrays, or 16-bit PCM bytes."""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.errors import UsageError
from rtlms.tracking.channels import MAX_SAMPLE

Frames = TypeVar("Frames", NDArray[Any], bytes, bytearray, memoryview)

_BYTES = bytes, bytearray, memoryview
PCM, FULL_SCALE = np.dtype("<i2"), 32768


@kernel
def _scale(samples: Floats, factor: float) -> None:
    """What is no number becomes zero."""
    for row in range(len(samples)):
        for n in range(samples.shape[1]):
            samples[row, n] = samples[row, n] * factor if abs(samples[row, n]) < MAX_SAMPLE else 0


@kernel
def _to_pcm(samples: Floats, out: NDArray[np.int16]) -> None:
    for n in range(len(out)):
        out[n] = min(max(np.rint(samples[n] * np.float32(FULL_SCALE)), -FULL_SCALE), FULL_SCALE - 1)


def to_floats(frames: Frames, channels: int, side: str) -> Floats:
    """A new (channels, frames) with a full scale of 1. `side` names the frames in an error."""
    if isinstance(frames, _BYTES):
        if (size := memoryview(frames).nbytes) % (2 * channels):
            raise UsageError(
                f"{side} has {size} bytes, which is no whole number of frames.\n"
                f"Give 16-bit PCM, {2 * channels} bytes for each frame."
            )
        array = np.frombuffer(frames, PCM).reshape(-1, channels)
    elif not isinstance(frames, np.ndarray) or not (
        frames.dtype.kind == "f" or frames.dtype == PCM
    ):
        kind = getattr(frames, "dtype", type(frames).__name__)
        raise UsageError(f"{side} came as {kind}.\nGive an int16 or float array, or PCM bytes.")
    else:
        array = frames[:, None] if frames.ndim == 1 else frames
    if array.shape[1:] != (channels,):
        shape = "(frames,) or (frames, 1)" if channels == 1 else f"(frames, {channels})"
        raise UsageError(f"{side} has the shape {np.shape(frames)}.\nGive {shape}.")
    samples = np.array(array.T, np.float32, order="C")
    _scale(samples, 1.0 if array.dtype.kind == "f" else 1 / FULL_SCALE)
    return samples


def like(frames: Frames, samples: Floats) -> Frames:
    """One channel's samples in the type and shape of these frames."""
    out: NDArray[Any] = samples
    if not isinstance(frames, np.ndarray) or frames.dtype.kind != "f":
        _to_pcm(samples, out := np.empty(len(samples), PCM))
    if isinstance(frames, np.ndarray):
        return out.astype(frames.dtype, copy=False).reshape(frames.shape)
    pcm = out.tobytes()
    if isinstance(frames, memoryview):
        return memoryview(bytearray(pcm)).cast(cast(Any, frames.format))
    return type(frames)(pcm)
