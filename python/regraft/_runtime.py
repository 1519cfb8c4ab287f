"""ONNX Runtime's side of a fused model."""

from pathlib import Path
from typing import Protocol

from . import _core
from ._core import Error


class SessionOptions(Protocol):
    def register_custom_ops_library(self, path: str, /) -> object: ...


def register_ort_library(options: SessionOptions) -> None:
    """Lets the sessions that are made with these `onnxruntime.SessionOptions` run what `regraft fuse` writes."""
    library = Path(_core.__file__).with_name("libregraft_ort.so")
    if not library.exists():
        raise Error(f"{library} is missing: this package was built without ONNX Runtime's header")
    options.register_custom_ops_library(str(library))
