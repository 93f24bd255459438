"""Classes whose methods can be kernels, so that a whole block's work is one call from Python.

    @compiled
    class Meter(Compiled):
        peak: float
        window: Floats

        @kernel
        def take(self, block: Floats) -> None: ...

The annotated fields lie in memory that Python and kernels share. Each is a `float`, an `int` or a
`bool`, which start at zero; a C-contiguous array; or another such object. A field keeps the type
that it first had. A kernel may assign numbers and swap two objects of one class. Python may assign
anything that no kernel swaps. Other attributes are Python's alone.
Numba's own `jitclass` would do as much, but cannot be cached.
"""

import ctypes
import hashlib
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import imputils
from numba.core.typing import templates
from numba.extending import NativeValue, models, register_model, unbox
from numba.np.arrayobj import populate_array

_NUMBERS: dict[Any, Any] = {float: ctypes.c_double, int: ctypes.c_int64, bool: ctypes.c_bool}
_KINDS = {float: types.float64, int: types.int64, bool: types.boolean}
#: Any other field is stored as an address and, for an array, its shape.
_Slot = ctypes.c_int64 * 4
_WORD = ir.IntType(64)


class Compiled:
    """The base of such classes. Copies and pickles are whole, unless a field is another's view."""

    _Memory: ClassVar[type[ctypes.Structure]]
    _memory: ctypes.Structure
    _address: int

    def __new__(cls, *_: Any, **__: Any) -> Self:
        self = super().__new__(cls)
        self._memory = cls._Memory()
        self._address = ctypes.addressof(self._memory)
        return self

    @cached_property
    def _numba_type_(self) -> Any:
        hints = type(self).__annotations__.items()
        kinds = tuple(_KINDS.get(hint) or _kind(getattr(self, name)) for name, hint in hints)
        return _object_type(type(self), kinds)

    def __getstate__(self) -> dict[str, Any]:
        names = {*vars(self), *type(self).__annotations__} - {"_memory", "_address", "_numba_type_"}
        return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)


Class = TypeVar("Class", bound=type[Compiled])


def compiled(owner: Class) -> Class:
    """Lay out the annotated fields."""
    hints = owner.__annotations__
    fields = [(name, _NUMBERS.get(hint, _Slot)) for name, hint in hints.items()]
    owner._Memory = type("Memory", (ctypes.Structure,), {"_fields_": fields})
    for name, hint in hints.items():
        twins = getattr(hint, "__base__", None) is Compiled and [*hints.values()].count(hint) > 1
        field = _number if hint in _NUMBERS else _Swappable if twins else _Reference
        setattr(owner, name, field(name))
    return owner


def _number(name: str) -> property:
    return property(attrgetter(f"_memory.{name}"), lambda self, x: setattr(self._memory, name, x))


class _Reference:
    """An array or an object. Having no `__get__`, it is read as quickly as any attribute."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __set__(self, instance: Compiled, value: Any) -> None:
        old = vars(instance).get(self._name)
        if old is not None and _kind(old) != _kind(value):
            raise TypeError(f"{self._name} must stay {_kind(old)}.")
        setattr(instance._memory, self._name, self._words(value))
        vars(instance)[self._name] = value

    def _words(self, value: Any) -> tuple[int, ...]:
        if isinstance(value, Compiled):
            return (value._address,)
        if not (value.flags.c_contiguous and value.flags.writeable):
            raise TypeError(f"{self._name} must be contiguous and writeable.")
        return value.ctypes.data, *value.shape


class _Swappable(_Reference):
    """A kernel may have swapped it with another of its class, so it is found by its address."""

    def __get__(self, instance: Compiled, _: type) -> Any:
        address, own = getattr(instance._memory, self._name)[0], vars(instance)[self._name]
        if own._address == address:
            return own
        return next(o for o in vars(instance).values() if getattr(o, "_address", 0) == address)


def _kind(value: Any) -> Any:
    if isinstance(value, Compiled):
        return value._numba_type_
    return _array_type(value.dtype, value.ndim)


@cache
def _array_type(dtype: np.dtype[Any], dimensions: int) -> Any:
    return types.Array(from_dtype(dtype), dimensions, "C")


#: By the type's name. A cached type must not hold its class, which a later version may lack.
_OWNERS: dict[str, type[Compiled]] = {}


class _ObjectType(types.Type):  # type: ignore[misc]
    def __init__(self, owner: type[Compiled], kinds: tuple[Any, ...]) -> None:
        self.fields = dict(zip(owner.__annotations__, kinds, strict=True))
        digest = hashlib.sha256(f"{owner.__module__}{self.fields}".encode()).hexdigest()
        super().__init__(f"{owner.__name__}_{digest[:12]}")
        _OWNERS[self.name] = owner

    @property
    def owner(self) -> type[Compiled]:
        return _OWNERS[self.name]


_object_type: Any = cache(_ObjectType)
register_model(_ObjectType)(models.OpaqueModel)


@unbox(_ObjectType)  # type: ignore[untyped-decorator]
def _unbox(_: Any, instance: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(instance, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


class _Method(types.BoundFunction):  # type: ignore[misc]
    def __init__(self, callee: Any, this: _ObjectType) -> None:
        class Template(templates.AbstractTemplate):  # type: ignore[misc]
            key = callee

            def generic(self, args: Any, kws: Any) -> Any:
                return callee.get_call_type(self.context, (this, *args), kws).as_method()

        super().__init__(Template, this)

    def get_impl_key(self, signature: Any) -> Any:
        return self.typing_key.get_impl_key(signature)


register_model(_Method)(models.OpaqueModel)


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = _ObjectType

    def generic_resolve(self, this: _ObjectType, name: str) -> Any:
        callee = getattr(vars(this.owner).get(name), "_numba_type_", None)
        return _Method(callee, this) if callee else this.fields.get(name)


def _place(builder: Any, this: _ObjectType, pointer: Any, name: str, stored: Any) -> Any:
    offset = _WORD(getattr(this.owner._Memory, name).offset)
    return builder.bitcast(builder.gep(pointer, [offset]), stored.as_pointer())


@imputils.lower_getattr_generic(_ObjectType)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, this: _ObjectType, pointer: Any, name: str) -> Any:
    kind = this.fields[name]
    if not isinstance(kind, types.Array):
        place = _place(builder, this, pointer, name, context.get_data_type(kind))
        return context.unpack_value(builder, kind, place)
    array, words = context.make_array(kind)(context, builder), []
    for n in range(1 + kind.ndim):
        word = builder.load(builder.gep(_place(builder, this, pointer, name, _WORD), [_WORD(n)]))
        # No kernel assigns an array. Unless it is told so, LLVM vectorises no loop over a field.
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        words.append(word)
    strides = [size := _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in words[:1:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(
        array, builder.inttoptr(words[0], array.data.type), words[1:], strides, size, None
    )
    return array._getvalue()


@imputils.lower_setattr_generic(_ObjectType)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    this, given = signature.args
    if isinstance(kind := this.fields[name], types.Array):
        raise TypeError(f"A kernel cannot assign the array {name}.")
    place = _place(builder, this, args[0], name, context.get_data_type(kind))
    context.pack_value(builder, kind, context.cast(builder, args[1], given, kind), place)
