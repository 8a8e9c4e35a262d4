"""What a user installs."""

import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
MATHEMATICS = ("models", "guides", "inference")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """By default `build` makes the sdist, and then the wheel from that."""
    out = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", out, ROOT]
    done = subprocess.run(command, cwd=out, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    with zipfile.ZipFile(next(out.glob("*.whl"))) as archive:
        yield archive


def test_the_wheel_holds_the_mathematics_inside_the_package(wheel):
    names = wheel.namelist()
    assert len(names) == len(set(names))
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"citetopics"}
    for folder in MATHEMATICS:
        files = [path.relative_to(ROOT).as_posix() for path in (ROOT / folder).rglob("*.py")]
        assert files and {f"citetopics/{file}" for file in files} <= set(names)


def test_the_wheel_declares_the_command(wheel):
    (name,) = [name for name in wheel.namelist() if name.endswith("entry_points.txt")]
    assert "citetopics = citetopics.cli.main:main" in wheel.read(name).decode()
    assert "citetopics/cli/main.py" in wheel.namelist()


def test_the_constraints_pin_every_requirement_to_a_plain_version_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [line for line in lines if not line.startswith("#")]
    assert [pin for pin in pins if not re.fullmatch(r"[\w.-]+==[\w.]+", pin)] == []
    versions = {canonicalize_name(pin.split("==")[0]): pin.split("==")[1] for pin in pins}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for needed in map(Requirement, group):
            assert versions[canonicalize_name(needed.name)] in needed.specifier, needed


def test_the_wheel_holds_the_list_of_public_names(wheel):
    assert {"citetopics/__init__.pyi", "citetopics/explore/__init__.pyi"} <= set(wheel.namelist())
