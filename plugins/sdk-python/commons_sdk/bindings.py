"""What componentize-py generates from wit/ during the build."""

from componentize_py_types import Err  # type: ignore[import-not-found]
from wit_world.imports import host, types  # type: ignore[import-not-found]

__all__ = ["Err", "host", "types"]
