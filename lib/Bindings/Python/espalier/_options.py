"""Spells keywords as the C API's options. The library checks their names and values."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

# The flags that say how files or text become examples.
READING = {
    "attach",
    "binarize",
    "collapse_unary",
    "encoding",
    "format",
    "skip_invalid",
    "tree_format",
    "vocab",
}
# The flags of a command that decide which fields it needs, or which vocabularies.
NEEDS = {"by_node", "freeze", "log", "output", "resume", "wrt"}


def _text(value: object) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bool | list | tuple):
        return json.dumps(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def spell(flags: Mapping[str, Any]) -> list[str]:
    """A list repeats its flag, a dict gives NAME=VALUE pairs, and None leaves the flag out."""
    options = []
    for key, value in flags.items():
        if value is None:
            continue
        if key == "shuffle":
            options.append(f"no_shuffle={_text(not value)}")
        elif isinstance(value, Mapping):
            options += [f"{key}={name}={_text(item)}" for name, item in value.items()]
        elif isinstance(value, list | tuple | set | frozenset):
            options += [f"{key}={_text(item)}" for item in value]
        else:
            options.append(f"{key}={_text(value)}")
    return options
