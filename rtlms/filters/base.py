"""The interface that every filter has, and the checking and shaping behind it."""

import math
import operator
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, DTypeLike

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import total
from rtlms.errors import RtlmsError, UsageError
from rtlms.filters.trace import Trace, score

#: An error with this many times the energy of all the input so far has diverged.
DIVERGED_RATIO = 1e10


class DivergenceError(RtlmsError, FloatingPointError):
    """A filter's error grew without bound. It works again after `reset()`."""


class Checkpoint(NamedTuple):
    """What a filter knew at one moment."""

    weights: Floats
    covariance: Any = None  # in the filter's own form, if it models its error


class Uncertainty(NamedTuple):
    """The expected squared error of a filter's weights, as the product of two parts."""

    spectrum: Floats  # (mics, bins): of the frequency response, from 0 Hz to half the sample rate
    groups: Floats  # (mics, references, groups), lag 0 first: the share of each tap of a group


def check_count(name: str, value: int) -> int:
    """Return a keyword that must be a whole number of taps or frames."""
    if not hasattr(value, "__index__") or value < 1:
        raise UsageError(f"{name} is {value!r}.\nGive a whole number, 1 or more.")
    return operator.index(value)


@kernel(reorder=True)
def _energy(first: Floats, second: Floats) -> float:
    energy = 0.0
    for signal in first, second:
        for sample in signal.flat:
            energy += np.float64(sample) * np.float64(sample)
    return energy


class AdaptiveFilter(ABC):
    """An FIR filter from each reference to each microphone, which learns as it runs.

    A subclass implements `adapt`, on the weights `w` and the input from `regressors`. One that
    stores these in its own way also overrides `start`, `cancel`, `get_path` and `set_path`.
    A filter belongs to one thread at a time.
    """

    #: The present step size and attraction: a number, or one for each microphone.
    mu: float | Floats = 0.0
    rho: float | Floats = 0.0
    group_size: int = 1
    #: True promises the same result however the stream is cut. Others get blocks at fixed frames.
    block_invariant = False

    def __init__(
        self, taps: int, *, weights: ArrayLike | None = None, dtype: DTypeLike = np.float32
    ) -> None:
        self.taps = check_count("taps", taps)
        self.dtype = np.dtype(dtype)
        if self.dtype not in (np.float32, np.float64):
            raise UsageError(f"dtype is {self.dtype}.\nGive float32 or float64.")
        #: While true, the filter cancels with its weights and learns nothing.
        self.frozen = False
        #: The first block fixes these.
        self.references = self.mics = 0
        self._shape: tuple[int, ...] = ()
        self._mono, self._frame = False, np.zeros((1, 1), self.dtype)
        self._initial = self._checked(np.zeros(self.taps) if weights is None else weights)
        self._early = self._initial  # the weights until the first block
        self._input_energy = 0.0
        self._ratio = DIVERGED_RATIO

    @abstractmethod
    def adapt(self, reference: Floats, mic: Floats) -> Floats:
        """Learn from (frames, references) and (frames, mics); return the error, shaped like `mic`.

        Both are finite, C-contiguous copies of `dtype` that may be overwritten, and not empty.
        """

    def cancel(self, reference: Floats, mic: Floats) -> Floats:
        """What `adapt` is while the filter is frozen."""
        mic -= np.einsum("nrt,mrt->nm", self.regressors(reference), self.w)
        return mic

    def start(self) -> None:
        """Make fresh state for `references` and `mics`. Called by the first block and `reset`."""
        self.w: Floats = np.zeros((self.mics, self.references, self.taps), self.dtype)
        self._past = np.zeros((self.taps - 1, self.references), self.dtype)

    def get_path(self) -> Floats:
        """A copy of the weights, (mics, references, taps)."""
        return self.w.copy()

    def set_path(self, path: Floats) -> None:
        """Take over weights of (mics, references, taps), by copying them."""
        self.w[...] = path

    def regressors(self, reference: Floats) -> Floats:
        """Each frame's input, (frames, references, taps), newest first. Call it once a block."""
        joined = np.concatenate((self._past, reference))
        self._past = joined[len(reference) :]
        return sliding_window_view(joined, self.taps, axis=0)[..., ::-1]

    def step_and_attraction(self) -> tuple[Floats, Floats]:
        """The present step size and attraction of each microphone, in the filter's own terms."""
        return np.full(self.mics, self.mu), np.full(self.mics, self.rho)

    def uncertainty(self) -> Uncertainty | None:
        """How wrong the weights may be, if the filter models that."""
        return None

    def save(self) -> Checkpoint:
        """The present state, for `restore`."""
        return Checkpoint(self.weights)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Go back to what was known then, as after a jump in the delay."""
        self.weights = checkpoint.weights

    def learn_faster(self, share: float) -> None:  # noqa: B027
        """Take `share` of each path's energy to be wrong. A fixed step has nothing to change."""

    def reusing_data(self) -> AbstractContextManager[None]:
        """Encloses blocks that the filter has seen before."""
        return nullcontext()

    def process(self, reference: ArrayLike, mic: ArrayLike) -> Floats:
        """Filter any number of frames and return the error, taken before each update.

        Each signal is one sample, (frames,) or (frames, channels). The error is shaped like `mic`.
        """
        if self._mono and (sample := self._process_sample(reference, mic)) is not None:
            return sample
        x = np.array(reference, self.dtype, order="C")
        d = np.array(mic, self.dtype, order="C")
        shape = d.shape
        columns = x if x.ndim == 2 else x.reshape(-1, 1)
        error = d if d.ndim == 2 else d.reshape(-1, 1)
        frames, mics = error.shape
        usual = self._shape and mics == self.mics and x.ndim < 3 and d.ndim < 3
        if not usual or columns.shape != (frames, self.references):
            if np.iscomplexobj(reference) or np.iscomplexobj(mic):
                raise UsageError("The signals are complex.\nGive real ones.")
            self._open(x, d)
        energy = _energy(columns, error)
        if not energy < math.inf:
            frame = np.argmin(np.isfinite(np.hstack((columns, error))).all(axis=1))
            raise UsageError(
                f"Frame {frame} of this block is NaN or infinite, so nothing was processed.\n"
                "Replace such samples first, for example with numpy.nan_to_num."
            )
        if frames:
            self._input_energy += energy
            error = self.cancel(columns, error) if self.frozen else self.adapt(columns, error)
            if getattr(error, "shape", None) not in ((frames, mics), shape):
                raise UsageError(
                    f"{type(self).__name__}.adapt did not return the error.\n"
                    "Return an array that is shaped like `mic`."
                )
            if not _energy(error, error) <= self._ratio * self._input_energy:
                raise self._diverged()
        return error.reshape(shape)

    @property
    def weights(self) -> Floats:
        """A copy of the weights, lag 0 first; assign to change them.

        They are (mics, references, taps), less the axis of each signal that came as 1-D.
        """
        if not self._shape:
            return self._early.copy()
        path = self.get_path()
        if not math.isfinite(total(path.ravel())):
            raise self._diverged()
        return path.reshape(self._shape)

    @weights.setter
    def weights(self, weights: ArrayLike) -> None:
        checked = self._checked(weights)
        if self._shape:
            self.set_path(self._as_path(checked, self.mics, self.references))
            # Weights that were given may rightly make an error far louder than the input.
            self._ratio = DIVERGED_RATIO * (1 + float(np.square(checked, dtype=float).sum()))
        else:
            self._early = checked

    def freeze(self, frozen: bool = True) -> None:
        """Stop learning or, with False, go on."""
        self.frozen = frozen

    def reset(self) -> None:
        """Forget all input and go back to the initial weights."""
        self._input_energy = 0.0
        if self._shape:
            self.start()
        self.weights = self._initial

    def trace(
        self, reference: ArrayLike, mic: ArrayLike, path: ArrayLike | None = None, every: int = 1
    ) -> Trace:
        """Process, and note the filter's state after each `every` frames and after the last.

        `path` is the true one, shaped like `weights`. It may have more or fewer taps.
        """
        every = check_count("every", every)
        x, error = np.atleast_1d(reference), np.array(mic, self.dtype, ndmin=1)
        self._open(x, error)
        starts = np.arange(0, len(error), every)
        mu, rho, support, msd = course = np.zeros((4, len(starts), self.mics))
        truth = np.zeros((self.mics, self.references, self.taps))
        if path is not None:
            given = self._as_path(np.array(path, float, ndmin=1), self.mics, self.references)
            truth[..., : given.shape[-1]] = given[..., : self.taps]
            msd += np.square(given[..., self.taps :]).sum(axis=(1, 2))
        for row, start in enumerate(starts.tolist()):
            block = slice(start, start + every)
            error[block] = self.process(x[block], error[block])
            mu[row], rho[row] = self.step_and_attraction()
            score(np.ascontiguousarray(self.get_path()), truth, support[row], msd[row])
        if path is not None and not np.isfinite(msd).all():
            raise self._diverged()
        mu, rho, support, msd = course.reshape(4, len(starts), *error.shape[1:])
        frames = np.minimum(starts + every, len(error))
        return Trace(error, frames, mu, rho, support, None if path is None else msd)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(taps={self.taps}, group_size={self.group_size})"

    def _process_sample(self, reference: Any, mic: Any) -> Floats | None:
        """`process` for one ordinary sample, in half the time. None for anything else."""
        if isinstance(reference, float) and isinstance(mic, float):
            x, d, shape = float(reference), float(mic), ()
        elif getattr(reference, "size", 0) == getattr(mic, "size", 0) == 1:
            x, d, shape = reference.item(), mic.item(), mic.shape
        else:
            return None
        energy = x * x + d * d
        if not energy < 1e76:  # NaN, or near the end of float32
            return None
        self._input_energy += energy
        columns, error = self._frame.copy(), self._frame.copy()
        columns[0, 0], error[0, 0] = x, d
        error = self.cancel(columns, error) if self.frozen else self.adapt(columns, error)
        e = error.item()
        if not e * e <= self._ratio * self._input_energy:
            raise self._diverged()
        return error[0] if len(shape) == 1 else error.reshape(shape)

    def _open(self, x: Floats, d: Floats) -> None:
        """Start on the first block, and refuse a block of the wrong shape."""
        channels = [signal.shape[1] if signal.ndim > 1 else 1 for signal in (x, d)]
        if max(x.ndim, d.ndim) > 2 or 0 in channels or x.size * channels[1] != d.size * channels[0]:
            raise UsageError(
                f"The reference is {x.shape} and the microphone {d.shape}.\n"
                "Give each as (frames,) or (frames, channels), with equally many frames."
            )
        if not self._shape:
            path = self._as_path(self._early, channels[1], channels[0])
            self.references, self.mics = channels
            self.start()
            self._shape = (*d.shape[1:], *x.shape[1:], self.taps)
            self._mono = channels == [1, 1]
            self.weights = path
        elif channels != [self.references, self.mics]:
            raise UsageError(
                f"This block has {channels[0]} reference and {channels[1]} microphone channels, "
                f"but the first had {self.references} and {self.mics}.\nMake a new filter for it."
            )

    def _checked(self, weights: ArrayLike) -> Floats:
        array = np.array(weights, self.dtype)
        if array.shape[-1:] != (self.taps,) or not np.isfinite(array).all():
            raise UsageError(
                f"The weights are {array.shape}, or not finite.\n"
                f"Give finite numbers with {self.taps} taps on the last axis."
            )
        return array

    @staticmethod
    def _as_path(weights: Floats, mics: int, references: int) -> Floats:
        """Weights as (mics, references, taps). A single row stands for every path."""
        shape = mics, references, weights.shape[-1]
        channels = [count for count in weights.shape[:-1] if count != 1]
        if not channels:
            return np.broadcast_to(weights.ravel(), shape)
        if channels != [count for count in shape[:2] if count != 1]:
            raise UsageError(
                f"A path of {weights.shape} does not fit {mics} microphones and {references} "
                f"references.\nGive it as {shape}."
            )
        return weights.reshape(shape)

    def _diverged(self) -> DivergenceError:
        return DivergenceError(
            f"{type(self).__name__} diverged: its error grew without bound.\n"
            "Lower its step size. Plain LMS needs less than 2 / (taps x the reference's power)."
        )
