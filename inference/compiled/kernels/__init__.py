"""Numba twins of the E-steps in `cavi/factors`. They never store phi.

A table is stored transposed, values x topics, with the topics padded by zeros to whole vectors.
For an entry with count c and value v, phi_k = weights_k table[v, k] / z, where z normalises. So
the one number c / z, the entry's *ratio*, is enough to give both kinds of expected count.

No loop both sums and stores. The compiler would choose between two orders of summing by how far
apart the arrays happen to lie, and results would not repeat to the last bit.

Hot loops index with unsigned integers, which spares numba's test for a negative index.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import config

from citetopics.errors import warn
from citetopics.inference.compiled.kernels.caching import CachedKernel

VECTOR_BYTES = 64


def compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, whose machine code is kept on disk wherever numba can write."""

    def compiled(function: Callable[..., Any]) -> Any:
        if config.DISABLE_JIT:
            return function
        settings = {"nopython": True, "error_model": "numpy"} | options
        dispatcher = CachedKernel(function, targetoptions=settings)
        try:
            dispatcher.enable_caching()
        except RuntimeError:
            _warn_of_no_cache()
        return dispatcher

    return compiled


@cache
def _warn_of_no_cache() -> None:
    warn(
        "the kernels are compiled again in each run, since neither the installation nor the home "
        "folder is writable: set NUMBA_CACHE_DIR to a folder that is"
    )


# Reassociation lets sums vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}}
kernel, inlined = compiler(**_OPTIONS), compiler(**_OPTIONS, forceinline=True)
