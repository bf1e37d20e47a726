"""Refusals, and how they cross the boundary to the board in each direction."""

from collections.abc import Callable
from typing import Any, TypeVar

from .bindings import Err, types
from .trace import crash

T = TypeVar("T")


class Refusal(Exception):
    """Raise it to answer with one of the board's error codes, or one from `Plugin.error`."""

    def __init__(self, code: str, message: str, retry_after: int | None = None) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message, self.retry_after = code, message, retry_after


def ask(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except Err as error:
        raise Refusal(error.value.code, error.value.message, error.value.retry_after) from None


def exported(function: Callable[[], T]) -> T:
    try:
        return function()
    except Refusal as refusal:
        failure = types.Failure(refusal.code, refusal.message, refusal.retry_after)
    except Exception as error:
        crash(error)
    raise Err(failure)
