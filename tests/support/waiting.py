"""Assertions about things that take time.

A check holds if it returns something true. It may also be a function that only asserts, but a
lambda that returns None has found nothing, and does not hold.
"""

import ast
import inspect
import textwrap
import time

_INTERVAL = 0.05


def eventually(check, timeout=30):
    """Wait until a check holds, and return its value."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            return _require(check, f"still did not hold after {timeout} s")
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(_INTERVAL)


def consistently(check, seconds=1):
    """Require that a check holds the whole time."""
    __tracebackhide__ = True
    began = time.monotonic()
    while (elapsed := time.monotonic() - began) < seconds:
        _require(check, f"stopped holding after {elapsed:.2f} s")
        time.sleep(_INTERVAL)
    _require(check, f"stopped holding after {seconds} s")


def _require(check, complaint):
    __tracebackhide__ = True
    value = check()
    if not value and not (value is None and _asserts(check)):
        raise AssertionError(f"{_describe(check)} {complaint}; it gave {value!r}")
    return value


def _asserts(check):
    """Whether None means "no assertion failed": it asserts, and returns no value anywhere."""
    if not inspect.isfunction(check) or check.__name__ == "<lambda>":
        return False
    nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(check)))))
    return any(isinstance(node, ast.Assert) for node in nodes) and not any(
        isinstance(node, ast.Return) and node.value for node in nodes
    )


def _describe(check):
    return getattr(check, "__qualname__", repr(check))
