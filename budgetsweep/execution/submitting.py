"""Calling a function on an analysis actor or here, through one interface."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

Submit = Callable[..., Future[Any]]


def call_now(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """A `Submit` that needs no Ray, for when nothing is trained."""
    future: Future[Any] = Future()
    future.set_result(function(*arguments))
    return future
