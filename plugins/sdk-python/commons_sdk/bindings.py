"""In a component, what componentize-py generates from wit/. Elsewhere, the test board's twin."""

import sys

if sys.platform == "wasi":
    from componentize_py_types import Err
    from wit_world.imports import host, types
else:
    from .native import host, types
    from .native.types import Err

__all__ = ["Err", "host", "types"]
