"""From parsed flags to keyword arguments."""

from argparse import Namespace
from typing import Any


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """Only those that the user set, so that each default is written once, in the library."""
    values = {name: getattr(args, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def spelled(name: str) -> str:
    return f"--{name.replace('_', '-')}"
