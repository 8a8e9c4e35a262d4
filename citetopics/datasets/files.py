"""Find a public corpus's file, in `CITETOPICS_DATA` or by download, and check its hash."""

import os
from pathlib import Path
from typing import NamedTuple

import pooch

from citetopics.errors import CitetopicsError


class Source(NamedTuple):
    address: str
    sha256: str


_GITHUB = "https://raw.githubusercontent.com"
_GNN_BENCHMARK = f"{_GITHUB}/shchur/gnn-benchmark/1e72912a0810cdf27ae54fd589a3b43358a2b161"
_CANE = f"{_GITHUB}/thunlp/CANE/a0e7e7802c3e0f9daf3c230ca6ba91e314f3a749"
_LDA_C = f"{_GITHUB}/blei-lab/lda-c/0c46575e89092683010db077f713f8aa3b3594a2"

SOURCES = {
    "citeseer.npz": Source(
        f"{_GNN_BENCHMARK}/data/npz/citeseer.npz",
        "280278b21b434c047922e8389518861416fb3ad39389c27865ff0e6bbb0aaab7",
    ),
    "cora/data.txt": Source(
        f"{_CANE}/datasets/cora/data.txt",
        "0b3f7748134974d3d261365f625e532ea889edf27560b28cd24f6d1f9c71fbb9",
    ),
    "cora/graph.txt": Source(
        f"{_CANE}/datasets/cora/graph.txt",
        "b2202fda793a7ef9216aa55ce1b21f96985129ba009c5b49ec39a9f0abc18b23",
    ),
    "ap.tgz": Source(
        f"{_LDA_C}/example/ap.tgz",
        "92cbe192631874708540db11969211363cf2f5c0a56b2897e0229925e5d4f2a3",
    ),
}


def fetch(name: str) -> Path:
    folder = os.environ.get("CITETOPICS_DATA")
    return _local(Path(folder).expanduser() / name, SOURCES[name]) if folder else _download(name)


def _local(path: Path, source: Source) -> Path:
    try:
        found = pooch.file_hash(str(path))
    except OSError as error:
        raise CitetopicsError(
            f"cannot read {path} ({error.strerror}): put a copy of {source.address} there, "
            "or unset CITETOPICS_DATA to download it"
        ) from None
    if found != source.sha256:
        raise CitetopicsError(
            f"{path} in CITETOPICS_DATA has the wrong SHA-256 hash: "
            f"replace it with a copy of {source.address}"
        )
    return path


def _download(name: str) -> Path:
    source, path = SOURCES[name], Path(pooch.os_cache("citetopics")) / name
    try:
        pooch.retrieve(source.address, f"sha256:{source.sha256}", fname=path.name, path=path.parent)
    except (OSError, ValueError) as error:  # a failed request, and a wrong hash
        cause = " ".join(str(error).split()) or type(error).__name__
        raise CitetopicsError(
            f"cannot download {source.address}: save it as {name} in a folder and set "
            f"CITETOPICS_DATA to that folder ({cause})"
        ) from error
    return path
