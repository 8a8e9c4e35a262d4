"""Named arrays and one JSON record in a safetensors file, with a checksum, written atomically."""

import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from citetopics.errors import CitetopicsError, attempting
from citetopics.utils.replacing import replacing

_RECORD = "record.json"


def write(
    path: str | os.PathLike,
    kind: str,
    version: int,
    record: Any,
    arrays: Mapping[str, np.ndarray],
    force: bool = False,
) -> None:
    # The record is an array because safetensors limits its header to 100 MB.
    contents = {_RECORD: np.frombuffer(json.dumps(record).encode(), dtype=np.uint8)}
    contents |= {name: np.require(array, requirements="C") for name, array in arrays.items()}
    header = {"format": f"citetopics {kind}", "version": str(version)}
    with replacing(path, kind, force) as scratch:
        try:
            save_file(contents, scratch, header | {"crc32": _checksum(header, contents)})
        except SafetensorError as error:
            raise OSError(error) from error


def _checksum(header: Mapping[str, str], arrays: Mapping[str, np.ndarray]) -> str:
    """A damaged name, type or shape misleads as a damaged number does, so it covers those."""
    total = zlib.crc32(f"{header['format']} {header['version']}".encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype.name} {list(array.shape)}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"


def read(path: str | os.PathLike, kind: str, newest: int) -> tuple[Any, dict[str, np.ndarray]]:
    if not os.path.isfile(path):
        raise CitetopicsError(f"cannot read {path}: there is no such file")
    with reading(path, kind), safe_open(path, "numpy") as file:
        header = file.metadata() or {}
        if header.get("format") != f"citetopics {kind}":
            found = header.get("format", "other data")
            raise CitetopicsError(f"{path} is not a citetopics {kind}: it holds {found!r}")
        if int(header["version"]) > newest:
            raise CitetopicsError(
                f"{path} has format version {header['version']}, and this release reads up to "
                f"{newest}: upgrade citetopics"
            )
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        # Files from before checksums have these two entries alone.
        if header.keys() != {"format", "version"} and header["crc32"] != _checksum(header, arrays):
            raise ValueError("its checksum does not match")
        return json.loads(arrays.pop(_RECORD).tobytes()), arrays


@contextmanager
def reading(path: str | os.PathLike, kind: str) -> Iterator[None]:
    try:
        with attempting(f"read {path}"):
            yield
    except CitetopicsError:
        raise
    except (SafetensorError, ValueError, LookupError, TypeError) as error:
        raise CitetopicsError(
            f"{path} is truncated, damaged or not a citetopics {kind} ({error})"
        ) from error
