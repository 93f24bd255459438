"""Keeps compiled kernels on disk, and notices when one is out of date or damaged."""

import hashlib
import inspect
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from llvmlite import binding
from numba.core import caching
from numba.core.runtime import rtsys

_DIGEST_BYTES = hashlib.sha256().digest_size
#: These say how every kernel is compiled.
_FOUNDATIONS = {
    Path(__file__).with_name(f"{name}.py") for name in ("jit", "compiled", "simd", "rows")
}


def _classes(kinds: Any) -> set[type]:
    """The compiled classes among these types and their fields."""
    return {
        each
        for kind in kinds
        if hasattr(kind, "owner")
        for each in (kind.owner, *_classes(kind.fields.values()))
    }


def _fingerprint(function: Any, arguments: Any) -> str:
    """A digest of all that is compiled into a kernel: its callees' files, and their constants."""
    found, waiting, constants, classes = {function}, [function], set(), _classes(arguments)
    while waiting:
        caller = waiting.pop()
        names, scope = caller.__code__.co_names, caller.__globals__
        modules = [scope[name] for name in names if isinstance(scope.get(name), ModuleType)]
        for space in scope, *map(vars, (*modules, *classes)):
            for name in space.keys() & names:
                value = space[name]
                if isinstance(value, int | float | tuple):
                    constants.add(f"{caller.__module__}.{name}={value}")
                elif (callee := getattr(value, "py_func", None)) and callee not in found:
                    found.add(callee)
                    waiting.append(callee)
    files = {*map(Path, {inspect.getfile(each) for each in (*found, *classes)}), *_FOUNDATIONS}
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


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, made to notice damage, and a change in another file too.

    It leans on private methods, which is why pyproject.toml bounds Numba's version.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _SealedFiles(self._cache_path, self._impl.filename_base, stamp)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), _fingerprint(self._py_func, sig)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load its whole compiler, half a second that cached code does not need.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        # Numba would store the code a second time, for other kernels to link, and parse it at
        # every start. They link the kernel's twin, so the entry point's name will do.
        entry = f'define void @"{data.fndesc.llvm_cpython_wrapper_name}"() {{ ret void }}'
        data.library._shared_module = binding.parse_assembly(entry)
        with suppress(OSError):  # a full disk costs the next start some time, and nothing else
            super().save_overload(sig, data)
