"""Compiles trained networks to NVDLA loadables or self-contained C, runs them, and checks the result."""

from . import _native
from ._compiler import calibrate, compile, verify
from ._native import Error, LayerCheck, VerifyResult, WrongResult
from ._options import Options
from ._session import InferenceSession, NodeArg, SessionOptions, get_available_providers

__version__: str = _native.version()

__all__ = [
    "Error",
    "InferenceSession",
    "LayerCheck",
    "NodeArg",
    "Options",
    "SessionOptions",
    "VerifyResult",
    "WrongResult",
    "calibrate",
    "compile",
    "get_available_providers",
    "verify",
]
