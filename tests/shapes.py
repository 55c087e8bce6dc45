"""Checks every array that passes through cranjax in the tests against its jaxtyping annotation."""

import functools
import inspect
import typing

from jaxtyping import AbstractArray

OWN_CHECKS = "cranjax.fronthaul.api"  # which broadcasts, and answers a wrong shape in words


def _allowed(hint):
    """The shapes and dtypes in a hint, for NumPy's arrays and JAX's alike."""
    kinds = typing.get_args(hint) if "Union" in str(typing.get_origin(hint)) else (hint,)
    shaped = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, AbstractArray)]
    return tuple(kind.dtype[typing.Any, kind.dim_str] for kind in shaped)


def checked(function):
    hints = {name: _allowed(hint) for name, hint in function.__annotations__.items()}
    if function.__module__ == OWN_CHECKS or not any(hints.values()):
        return function
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args, **kwargs):
        result = function(*args, **kwargs)
        for name, value in (signature.bind(*args, **kwargs).arguments | {"return": result}).items():
            if hints.get(name) and hasattr(value, "shape") and not isinstance(value, hints[name]):
                raise TypeError(f"{name} is {value.dtype}{list(value.shape)}")
        return result

    return call
