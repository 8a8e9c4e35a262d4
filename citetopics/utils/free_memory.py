"""How much more memory this process may take, under every limit that applies to it."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Room(NamedTuple):
    bytes: int
    #: What sets it, as it ends "... GB are free".
    limit: str


def free_memory(root: Path = Path("/")) -> Room:
    """The tightest of the machine, `ulimit` and the container. Swap counts where it is allowed."""
    swap = psutil.swap_memory().free
    machine = Room(psutil.virtual_memory().available + swap, "on this machine")
    containers = (
        Room(room, "under the limit of this container or job") for room in _cgroups(root, swap)
    )
    tightest = min([machine, *_ulimits(), *containers])
    return tightest._replace(bytes=max(tightest.bytes, 0))


def _ulimits() -> Iterator[Room]:
    if sys.platform != "linux":  # Windows has none, and macOS does not enforce these.
        return
    process = psutil.Process()
    used = process.memory_info()
    kinds = (psutil.RLIMIT_AS, used.vms, "-v"), (psutil.RLIMIT_DATA, used.data, "-d")
    for kind, taken, flag in kinds:
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield Room(limit - taken, f"under ulimit {flag}")


def _cgroups(root: Path, swap: int) -> Iterator[int]:
    """The room in this process's control group, and in each one above it.

    Inside a container the mount may begin at the group itself, so a folder may not be there.
    """
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        group = Path(name.lstrip("/"))
        for part in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controllers / part
            with suppress(ValueError):  # No such group, or a limit of "max".
                yield (_version_1 if controllers else _version_2)(folder, swap)


def _version_1(folder: Path, swap: int) -> int:
    room = _left(folder, "memory.limit_in_bytes", "memory.usage_in_bytes") + swap
    with suppress(ValueError):  # This limit is on memory and swap together.
        both = _left(folder, "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes")
        room = min(room, both)
    return room + _cached(folder, "total_active_file", "total_inactive_file")


def _version_2(folder: Path, swap: int) -> int:
    with suppress(ValueError):
        swap = min(swap, _left(folder, "memory.swap.max", "memory.swap.current"))
    room = _left(folder, "memory.max", "memory.current") + swap
    return room + _cached(folder, "active_file", "inactive_file")


def _left(folder: Path, limit: str, usage: str) -> int:
    return int(_read(folder / limit)) - int(_read(folder / usage))


def _cached(folder: Path, *names: str) -> int:
    """A group's usage includes its cache of files, which the kernel gives up when it must."""
    rows = (line.split() for line in _read(folder / "memory.stat").splitlines())
    return sum(int(row[1]) for row in rows if row[0] in names)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""
