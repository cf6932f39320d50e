"""The keyword arguments that every call takes."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from numpy.typing import ArrayLike

from . import _native
from ._model import StrPath
from ._tensors import to_tensors


class Options(TypedDict, total=False):
    """Each is the option of the dlac command that has its name."""

    target: str
    fallback: str
    config: StrPath
    precision: str
    calibration: StrPath
    caffemodel: StrPath
    io_layout: str
    input_shapes: Mapping[str, Sequence[int]]
    dims: Mapping[str, int | tuple[int, int]]
    max_data_dim: int
    constants: Mapping[str, ArrayLike]
    target_options: Mapping[str, str | int | bool]
    threads: int
    seed: int
    runner: str | Sequence[StrPath]
    tolerance: float


def _size_ranges(dims: Mapping[str, int | tuple[int, int]]) -> dict[str, _native.SizeRange]:
    return {
        name: _native.SizeRange(*size) if isinstance(size, Sequence) else _native.SizeRange(size, size)
        for name, size in dims.items()
    }


def _target_options(options: Mapping[str, str | int | bool]) -> dict[str, str]:
    return {name: "on" if value is True else str(value) for name, value in options.items() if value is not False}


def _words(command: str | Sequence[StrPath]) -> list[bytes]:
    return [os.fsencode(word) for word in (shlex.split(command) if isinstance(command, str) else command)]


# Paths cross as bytes, since a file's name need not be UTF-8.
_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "config": os.fsencode,
    "calibration": os.fsencode,
    "caffemodel": os.fsencode,
    "input_shapes": dict,
    "dims": _size_ranges,
    "constants": to_tensors,
    "target_options": _target_options,
    "runner": _words,
}


def native_options(options: Options) -> _native.ModelOptions:
    native = _native.ModelOptions()
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"there is no option {name!r}; choose from {', '.join(Options.__annotations__)}")
        try:
            if value is not None:
                setattr(native, name, _CONVERTERS[name](value) if name in _CONVERTERS else value)
        except (TypeError, AttributeError):
            raise TypeError(f"the option {name!r} cannot be {value!r}; see dlac.Options") from None
    return native
