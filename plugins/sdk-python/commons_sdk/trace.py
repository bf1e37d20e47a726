"""An uncaught exception as the plugin's author wants to read it."""

import os
import sys
from pathlib import Path
from traceback import walk_tb
from typing import NoReturn

_SDK = Path(__file__).parent
_sources: dict[str, list[str]] = {}


def remember_sources() -> None:
    """Reads the project's own modules during the build, since a call has no files."""
    for module in list(sys.modules.values()):
        file = getattr(module, "__file__", None) or ""
        if file.endswith(".py") and Path(file).parent == _SDK.parent:
            _sources[file] = Path(file).read_text("utf-8", "replace").split("\n")


def describe(error: BaseException) -> str:
    """Python's usual traceback, without the SDK's frames."""
    lines = ["Traceback (most recent call last):"]
    for frame, number in walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if not file.startswith(f"{_SDK}/"):
            name = file.removeprefix(f"{_SDK.parent}/")
            lines.append(f'  File "{name}", line {number}, in {frame.f_code.co_name}')
            lines += [f"    {line.strip()}" for line in _sources.get(file, [])[number - 1 : number]]
    # The board keeps only the start of standard error, and endless recursion would fill it.
    lines[1:-60] = ["  ..."] if len(lines) > 61 else []
    lines.append(f"{type(error).__name__}: {str(error)[:2000]}")
    if isinstance(error, ModuleNotFoundError):
        lines.append(f"A call cannot load modules. Add `import {error.name}` at the top of app.py.")
    return "\n".join(lines)


def crash(error: BaseException) -> NoReturn:
    """Ends the call. If the exception escaped, the runtime would add a panic of its own."""
    if sys.platform != "wasi":
        raise error
    if cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        print(describe(cause), "\nThat led to this exception:\n", sep="\n", file=sys.stderr)
    print(describe(error), file=sys.stderr, flush=True)
    os._exit(1)
