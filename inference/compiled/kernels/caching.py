"""A cache of machine code that is used only if it is whole and was made from today's sources.

Numba's own watches only the file that defines a kernel, though the machine code also holds every
function and constant that the kernel uses. Its one setting, NUMBA_CACHE_LOCATOR_CLASSES, would
change the cache of the user's functions too, so its classes are extended here. They still choose
the folder, and tell processors and versions of numba apart.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching, registry, serialize


class CachedKernel(registry.CPUDispatcher):
    """What `numba.njit` returns, with this cache."""

    def enable_caching(self) -> None:
        self._cache = _Cache(self.py_func)


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        name = f"{source.stem}.{function.__qualname__}.{sys.implementation.cache_tag}"
        self._cache_file = _Files(self.cache_path, re.sub("[<>]", "", name), _stamp(source.parent))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk costs only a compilation in the next run.
            super().save_overload(signature, compiled)


class _Files(caching.IndexDataCacheFile):
    """Numba writes its index before the code, and reuses the names of old code. After a failed
    write, or beside another process, the index may point to other code: so that is sealed too."""

    def __init__(self, folder: str, name: str, stamp: bytes) -> None:
        super().__init__(folder, name, stamp)
        self.stamp = stamp

    def save(self, key: Any, data: Any) -> None:
        contents = serialize.dumps((key, data))
        super().save(key, (self._seal(contents), contents))

    def load(self, key: Any) -> Any:
        try:
            seal, contents = super().load(key) or (None, b"")
        except Exception:  # A damaged pickle may raise anything.
            with suppress(OSError):
                self.flush()
            return None
        if seal != self._seal(contents):
            return None
        saved_key, data = pickle.loads(contents)
        return data if saved_key == key else None

    def _seal(self, contents: bytes) -> bytes:
        return hashlib.sha256(self.stamp + contents).digest()


@cache
def _stamp(folder: Path) -> bytes:
    """A digest of the kernels, and of the modules of `inference` whose constants they import."""
    here = Path(__file__).parent
    paths = {*here.rglob("*.py"), *folder.glob("*.py")}
    sources = [path.read_bytes() for path in sorted(paths)]
    imported = re.findall(r"from citetopics\.inference\.([\w.]+)", b"".join(sources).decode())
    others = {here.parents[1].joinpath(*name.split(".")).with_suffix(".py") for name in imported}
    sources += [path.read_bytes() for path in sorted(others - paths) if path.is_file()]
    return hashlib.sha256(b"\0".join(sources)).digest()
