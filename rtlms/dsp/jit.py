"""The one way in which this package compiles a function, and notice of when that happens.

It leans on Numba's private classes, which is why pyproject.toml bounds Numba's version.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from types import SimpleNamespace
from typing import Any, TypeVar, cast, overload

from numba import types
from numba.core import codegen, compiler, event, registry
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from rtlms.dsp.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

#: Sums may be reordered, so that plain loops vectorise. NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}


class _Unfinished(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is optimised only as a part of the kernel that Python calls.

    Numba would optimise it and make machine code of it again at each level of calls.
    """

    def _optimize_final_module(self) -> None:
        """Left to the caller."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """There is no machine code to be told of its Python environment."""
        return SimpleNamespace(set_env=lambda *_: None)


class _CalleeCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Callee(registry.CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """A constant argument gets no version of its own."""
        return super().get_call_template([types.unliteral(each) for each in args], kws)


class Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    """What Python calls. Other kernels call its twin, which has no entry point and no cache."""

    _aliases: frozenset[Any] = frozenset()

    @cached_property
    def _callee(self) -> _Callee:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return _Callee(self.py_func, {}, options, _CalleeCompiler)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)

    def compile(self, sig: Any) -> Any:
        """Read-only arrays get no version of their own, which a stream might have to wait for."""
        plain = tuple(a.copy(readonly=False) if isinstance(a, types.Array) else a for a in sig)
        with global_compiler_lock:
            entry = super().compile(plain)
            if plain != sig and sig not in self._aliases:
                self._aliases |= {sig}  # another thread's second entry would be ambiguous
                self._insert([each._code for each in sig], entry, False)
        return entry


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, reorder: bool = ..., inline: bool = ...) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, reorder: bool = False, inline: bool = False) -> Any:
    """Compile on first use, release the GIL, and divide by zero as NumPy does.

    A kernel makes no arrays and returns none. Its code is cached beside the source or, where that
    is read-only, in the user's cache folder. `reorder` lets the compiler vectorise sums, and
    `inline` makes it a part of each kernel that calls it.
    """

    def compiled(function: Function) -> Function:
        options = {
            "nopython": True,
            "nogil": True,
            "error_model": "numpy",
            "fastmath": _REORDER if reorder else False,
            "forceinline": inline,
            "no_cfunc_wrapper": True,
            "no_rewrites": True,
            "_nrt": False,
        }
        dispatcher = Kernel(function, {}, options)
        with suppress(RuntimeError):  # no folder can be written: compile in each process
            dispatcher._cache = KernelCache(function)
        return cast(Function, dispatcher)

    return compiled if function is None else compiled(function)


def inlined(function: Function) -> Function:
    """Leave a function as plain Python, and let kernels call it too."""
    vars(function)["py_func"] = function
    return cast(Function, register_jitable(forceinline=True)(function))


@contextmanager
def on_compile(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` once, on the compiling thread, if a kernel is not in the cache."""
    waiting = [notify]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            if waiting:
                waiting.pop()()

        def on_end(self, _: Any) -> None:
            """Only the start is of interest."""

    with event.install_listener("numba:compile", Listener()):
        yield
