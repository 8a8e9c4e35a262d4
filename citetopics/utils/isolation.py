"""Keep our work from touching the caller's random state, default dtype and threads.

Those, and Pyro's handlers and parameter store, belong to the whole process, so threads take turns.
Torch is imported on use, so that a command that needs none does not wait for it.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

#: Finding the loaded libraries is slow, so it is done once.
_libraries = cache(ThreadpoolController)
_turn = threading.RLock()


def reseed(seed: int) -> None:
    import torch

    seed %= 2**64  # NumPy takes a seed of any size, and torch does not.
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)


@contextmanager
def isolated(seed: int = 0) -> Iterator[None]:
    """A random stream of our own, and float64 for whatever tensors a user's model makes."""
    import torch

    devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with _turn, torch.random.fork_rng(devices):
        usual = torch.get_default_dtype()
        reseed(seed)
        torch.set_default_dtype(torch.float64)
        try:
            yield
        finally:
            torch.set_default_dtype(usual)


@contextmanager
def limited(threads: int | None) -> Iterator[None]:
    """Torch, BLAS and our kernels, which follow torch, all use so many threads."""
    with ExitStack() as stack:
        if threads is not None:
            import torch

            stack.enter_context(_turn)
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            stack.enter_context(_libraries().limit(limits=threads, user_api="blas"))
            torch.set_num_threads(threads)
        yield


def serial_blas() -> AbstractContextManager:
    """After a product, OpenBLAS's threads spin for a while, on the cores that our kernels need."""
    return _libraries().limit(limits=1, user_api="blas")
