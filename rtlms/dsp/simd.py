"""Vectors of floats for use inside kernels. LLVM maps them to the registers that are there.

A vector has the precision of the array or scalar that it came from. `+ - * /` work on two vectors
or on a vector and a number, and `a * b + c` becomes one fused instruction. An index counts the
elements of a C-contiguous array of any shape from its start, and is not checked.
"""

import operator
import platform
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from rtlms.arrays import Floats

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

#: The widest vector of which 16 fit into the registers: AVX-512's, AVX's, or two of Arm's 32.
LANES = 16 if "+avx512f" in _FEATURES else 8
_CACHE_LINE_BYTES = 64
_INT = ir.IntType(32)


class Vector(Protocol):
    """What a vector offers, for annotations."""

    def __add__(self, other: "Vector | float") -> "Vector": ...
    def __sub__(self, other: "Vector | float") -> "Vector": ...
    def __mul__(self, other: "Vector | float") -> "Vector": ...
    def __truediv__(self, other: "Vector | float") -> "Vector": ...
    def __radd__(self, other: float) -> "Vector": ...
    def __rsub__(self, other: float) -> "Vector": ...
    def __rmul__(self, other: float) -> "Vector": ...
    def __rtruediv__(self, other: float) -> "Vector": ...


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> Floats:
    """Zeros that start on a cache line. A copy may not, and is then slower but still right."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    spare = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    start = -spare.ctypes.data % _CACHE_LINE_BYTES
    return spare[start : start + size].view(dtype).reshape(shape)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"vector({dtype}, {LANES})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _lanes(indices: Any) -> Any:
    indices = list(indices)
    return ir.Constant(ir.VectorType(_INT, len(indices)), indices)


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, _lanes([0] * LANES))


def _call(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, args, **flags)


def _math(name: str, **flags: Any) -> Callable[..., Any]:
    def emit(builder: Any, *args: Any) -> Any:
        kind = args[0].type
        suffix = f"v{kind.count}{kind.element.intrinsic_name}"
        return _call(builder, f"{name}.{suffix}", kind, *args, **flags)

    return emit


def _inverse_sqrt(builder: Any, vector: Any) -> Any:
    root = _math("sqrt", fastmath=["fast"])(builder, vector)
    return builder.fdiv(vector.type([1.0] * vector.type.count), root, flags=["fast"])


def _unless_zero(builder: Any, test: Any, value: Any) -> Any:
    zero = test.type(None)
    return builder.select(builder.fcmp_unordered("!=", test, zero), value, zero)


def _shift_in(builder: Any, vector: Any, first: Any) -> Any:
    return builder.shuffle_vector(vector, first, _lanes([LANES, *range(LANES - 1)]))


def _common(*operands: Any) -> Any:
    """The type of the vectors among the operands, if there are any and they agree."""
    kinds = {each for each in operands if not isinstance(each, types.Number)}
    return kinds.pop() if len(kinds) == 1 and isinstance(next(iter(kinds)), _VectorType) else None


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make `emit(builder, *vectors)` take numbers too."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dtype = signature.return_type.dtype
        vectors = [
            arg
            if isinstance(kind, _VectorType)
            else _spread(builder, context.cast(builder, arg, kind, dtype))
            for arg, kind in zip(args, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    return lower


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a: (a(a), _lowering(emit)))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: (_common(a, b)(a, b), _lowering(emit)))


def _operator(name: str, instruction: str) -> None:
    lower = _lowering(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for function in getattr(operator, name), getattr(operator, f"i{name}"):
        type_callable(function)(lambda _: lambda a, b: _common(a, b))
        lower_builtin(function, _VectorType, _VectorType)(lower)
        lower_builtin(function, _VectorType, types.Number)(lower)
        lower_builtin(function, types.Number, _VectorType)(lower)


_operator("add", "fadd")
_operator("sub", "fsub")
_operator("mul", "fmul")
_operator("truediv", "fdiv")


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _address(context: Any, builder: Any, kind: Any, vector: Any, array: Any, index: Any) -> Any:
    element = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(element, vector.as_pointer())


def _load(_: Any, array: Any, index: Any) -> Any:
    kind = _VectorType(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(kind)
        return builder.load(_address(context, builder, array, vector, *args), align=4, typ=vector)

    return (kind(array, types.intp), emit) if array.layout == "C" else None


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[2].type, *args[:2]), align=4)

    signature = types.void(array, types.intp, _VectorType(array.dtype))
    return (signature, emit) if array.layout == "C" else None


def _zeros(_: Any, array: Any) -> Any:
    kind = _VectorType(array.dtype)
    return kind(array), lambda context, *_: context.get_value_type(kind)(None)


def _reduction(join: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, half = args[0], LANES // 2
        while half:  # a fixed order, so that every call site rounds alike
            upper = builder.shuffle_vector(value, value, _lanes(i ^ half for i in range(LANES)))
            value, half = join(builder, value, upper), half // 2
        return builder.extract_element(value, _INT(0))

    return intrinsic(lambda _, vector: (vector.dtype(vector), emit))


def _clear_lane(_: Any, vector: Any, lane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wanted = _spread(builder, args[1])
        chosen = builder.icmp_signed("==", _lanes(range(LANES)), wanted)
        return builder.select(chosen, args[0].type(None), args[0])

    return vector(vector, types.int32), emit


def _swap_float_mode(builder: Any, change: Callable[[Any, Any], Any]) -> Any:
    """Set the floating-point control register to `change(old, flush bits)`; return the old."""
    machine, word = platform.machine().lower(), ir.IntType(64)
    if machine in ("x86_64", "amd64"):
        slot = cgutils.alloca_once(builder, _INT)
        pointer = builder.bitcast(slot, cgutils.voidptr_t)
        _call(builder, "x86.sse.stmxcsr", ir.VoidType(), pointer)
        old = builder.zext(builder.load(slot), word)
        builder.store(builder.trunc(change(old, word(0x8040)), _INT), slot)  # FTZ and DAZ
        _call(builder, "x86.sse.ldmxcsr", ir.VoidType(), pointer)
        return old
    if machine in ("aarch64", "arm64"):
        binding.initialize_native_asmparser()  # Numba does not, and LLVM aborts without it
        old = builder.asm(ir.FunctionType(word, []), "mrs $0, fpcr", "=r", [], True)
        write = ir.FunctionType(ir.VoidType(), [word])
        builder.asm(write, "msr fpcr, $0", "r,~{memory}", [change(old, word(1 << 24))], True)  # FZ
        return old
    return word(0)


def _flush_denormals(_: Any) -> Any:
    return types.int64(), lambda _, builder, *__: _swap_float_mode(builder, builder.or_)


def _restore_denormals(_: Any, mode: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _swap_float_mode(builder, lambda *_: args[0])

    return types.void(types.int64), emit


_Operand = Vector | float

load: Callable[[Floats, int], Vector] = intrinsic(_load)
store: Callable[[Floats, int, Vector], None] = intrinsic(_store)
#: Zero in every lane, in the precision of an array.
zeros: Callable[[Floats], Vector] = intrinsic(_zeros)
#: The sum of the lanes, and the highest of them.
total: Callable[[Vector], float] = _reduction(lambda builder, a, b: builder.fadd(a, b))
highest: Callable[[Vector], float] = _reduction(_choose(">"))
#: Quicker than `1 / sqrt`, good to a few units in the last place, and only for positive numbers.
inverse_sqrt: Callable[[Vector], Vector] = _unary(_inverse_sqrt)
copysign: Callable[[_Operand, _Operand], Vector] = _binary(_math("copysign"))
#: Both give their second operand where either is NaN.
maximum: Callable[[_Operand, _Operand], Vector] = _binary(_choose(">"))
minimum: Callable[[_Operand, _Operand], Vector] = _binary(_choose("<"))
#: The second operand where the first is not zero, and zero elsewhere.
unless_zero: Callable[[Vector, Vector], Vector] = _binary(_unless_zero)
#: Move every lane up by one and put a number into lane 0.
shift_in: Callable[[Vector, float], Vector] = _binary(_shift_in)
#: Zero one lane. A lane past the last changes nothing.
clear_lane: Callable[[Vector, int], Vector] = intrinsic(_clear_lane)
#: Treat denormals, which are slow, as zero on this thread. Returns the mode to restore.
flush_denormals: Callable[[], int] = intrinsic(_flush_denormals)
restore_denormals: Callable[[int], None] = intrinsic(_restore_denormals)
