"""The one way in which this package compiles a function, and notice of when that happens."""

import hashlib
import inspect
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

#: Sums may be reordered, so that plain loops vectorise. NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}
_DIGEST_BYTES = hashlib.sha256().digest_size


def _fingerprint(function: Any) -> str:
    """A digest of all that is compiled into a kernel: its callees' files, and their constants."""
    found, waiting, constants = {function}, [function], set()
    while waiting:
        caller = waiting.pop()
        for name in caller.__code__.co_names:
            value = caller.__globals__.get(name)
            if isinstance(value, int | float):
                constants.add(f"{caller.__module__}.{name}={value}")
            elif (callee := getattr(value, "py_func", None)) and callee not in found:
                found.add(callee)
                waiting.append(callee)
    here = Path(__file__)
    files = {Path(inspect.getfile(each)) for each in found} | {here, here.with_name("simd.py")}
    sources = b"".join(file.read_bytes() for file in sorted(files))
    return hashlib.sha256(sources + " ".join(sorted(constants)).encode()).hexdigest()


class _SealedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Each file ends in its digest. A damaged one counts as missing, and so is written again.

    Catching errors would not do: damaged machine code unpickles well, and then crashes.
    """

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        yield (content := io.BytesIO())
        with super()._open_for_write(path) as file:
            file.write(content.getvalue() + hashlib.sha256(content.getvalue()).digest())

    def _load_index(self) -> Any:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        name = self._load_index().get(key)
        if name is None or not _is_whole(self._data_path(name)):
            return None
        # A new index, or one that two processes wrote at once, can name another kernel's file.
        owner, data = self._load_data(name)
        return data if owner == key else None


def _is_whole(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-_DIGEST_BYTES]).digest() == content[-_DIGEST_BYTES:]


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, made to notice damage, and a change in another file too.

    It leans on private methods, which is why pyproject.toml bounds Numba's version.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _SealedFiles(self._cache_path, self._impl.filename_base, stamp)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), _fingerprint(self._py_func)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load its whole compiler, half a second that cached code does not need.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs the next start some time, and nothing else
            super().save_overload(sig, data)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(
    *, reorder: bool = ..., inner: bool = ..., allocates: bool = ...
) -> Callable[[Function], Function]: ...
def kernel(
    function: Any = None, /, *, reorder: bool = False, inner: bool = False, allocates: bool = True
) -> Any:
    """Compile on first use, release the GIL, and divide by zero as NumPy does.

    The code is cached beside the source or, where that is read-only, in the user's cache folder.
    `reorder` lets the compiler vectorise sums. `inner` is for a function that only kernels call:
    it is inlined into them and gets no Python entry point, which shortens compilation.
    A kernel that neither makes nor returns an array is quicker to call with `allocates=False`.
    """

    def compiled(function: Function) -> Function:
        dispatcher = numba.njit(
            function,
            nogil=True,
            error_model="numpy",
            fastmath=_REORDER if reorder else False,
            forceinline=inner,
            no_cpython_wrapper=inner,
            no_cfunc_wrapper=True,
            **({} if allocates else {"_nrt": False}),
        )
        if not inner:
            with suppress(RuntimeError):  # no folder can be written: compile in each process
                dispatcher._cache = _Cache(function)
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
