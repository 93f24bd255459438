"""What the published filters share: checked keywords, and their state in the kernel's form."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rtlms.arrays import Floats
from rtlms.dsp.simd import LANES, aligned_zeros
from rtlms.errors import UsageError
from rtlms.filters.base import AdaptiveFilter, check_count
from rtlms.filters.published import recursion
from rtlms.filters.published.layout import Layout
from rtlms.filters.published.steps import STATE


class Parameter:
    """A keyword that can be read and assigned at any time, for all microphones or for each."""

    def __init__(self, *, may_be_zero: bool = True, may_be_none: bool = False) -> None:
        self.may_be_zero, self.may_be_none = may_be_zero, may_be_none

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: "LaneFilter | None", owner: type | None = None) -> Any:
        if instance is None:
            return self
        values = instance.states[self.name]
        if math.isnan(values[0]) and self.may_be_none:
            return None
        return float(values[0]) if (values == values[0]).all() else values.copy()

    def __set__(self, instance: "LaneFilter", value: ArrayLike | None) -> None:
        if value is not None or not self.may_be_none:
            values = np.asarray(value, float)
            in_range = values >= 0 if self.may_be_zero else values > 0
            if not (in_range & (values < math.inf)).all():
                least = "0 or more" if self.may_be_zero else "above 0"
                raise UsageError(f"{self.name} is {value!s}.\nGive a finite number, {least}.")
            if values.shape not in ((), (1,), instance.states.shape):
                raise UsageError(
                    f"{self.name} has {values.size} values.\n"
                    "Give one or, after the first block, one for each microphone."
                )
        instance.states[self.name] = math.nan if value is None else value


class LaneFilter(AdaptiveFilter):
    """A filter that runs on `recursion.run_separately`."""

    _sweep, _rule = recursion.PLAIN, recursion.MU

    def __init__(
        self,
        taps: int,
        group_size: int,
        weights: ArrayLike | None,
        dtype: DTypeLike,
        **parameters: float | None,
    ) -> None:
        super().__init__(taps, weights=weights, dtype=dtype)
        self._group_size = check_count("group_size", group_size)
        self._layout = Layout(self.taps, self._group_size)
        if self._sweep == recursion.GROUPS and self._layout.pooled:
            self._sweep = recursion.POOLED
        elif self._sweep == recursion.GROUPS and group_size == 1 and self._rule == recursion.MU:
            self._sweep = recursion.TAPS
        self.states = np.zeros(1, STATE)
        self._keywords = list(parameters)
        for name, value in parameters.items():
            setattr(self, name, value)

    @property
    def group_size(self) -> int:  # type: ignore[override]
        return self._group_size

    def start(self) -> None:
        layout, earlier = self._layout, self.states
        self.states = np.zeros(self.mics, STATE)
        self.states[self._keywords] = earlier[self._keywords]
        self._lanes = aligned_zeros((self.mics, self.references, layout.rows, LANES), self.dtype)
        self._lines = layout.delay_lines(self.mics, self.references, self.dtype)
        self._head = 0
        cells = layout.owners.size
        self._factors = aligned_zeros(self.references * cells, self.dtype)
        self._shares = aligned_zeros((4, cells), self.dtype)

    def adapt(self, reference: Floats, mic: Floats) -> Floats:
        return self._run(reference, mic, self._sweep, self._rule)

    def cancel(self, reference: Floats, mic: Floats) -> Floats:
        sweep = self._sweep if self._sweep == recursion.THRESHOLD else recursion.PLAIN
        return self._run(reference, mic, sweep, recursion.FROZEN)

    def _run(self, reference: Floats, mic: Floats, sweep: int, rule: int) -> Floats:
        layout = self._layout
        self._head = recursion.run_separately(
            reference,
            mic,
            self._lanes,
            self._lines,
            self._head,
            self.states,
            sweep,
            rule,
            self.taps,
            layout.edges,
            layout.owners,
            self._factors,
            self._shares,
        )
        return mic

    def get_path(self) -> Floats:
        return self._layout.to_taps(self._lanes)

    def set_path(self, path: Floats) -> None:
        self._lanes[...] = self._layout.to_lanes(path)

    def step_and_attraction(self) -> tuple[Floats, Floats]:
        return self.states["mu"].copy(), self.states["rho"].copy()

    def __repr__(self) -> str:
        keywords = "".join(f", {name}={getattr(self, name)}" for name in self._keywords)
        groups = f", group_size={self.group_size}" if self.group_size > 1 else ""
        return f"{type(self).__name__}(taps={self.taps}{groups}{keywords})"

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Put a copy's vectors back on cache lines."""
        for name, value in attributes.items():
            if name in ("_lanes", "_lines", "_factors", "_shares", "_kept"):
                value, unaligned = aligned_zeros(value.shape, value.dtype), value
                value[...] = unaligned
            vars(self)[name] = value
