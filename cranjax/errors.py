"""The errors that users see."""

import contextlib
import shlex
from collections.abc import Iterator


class InputError(ValueError):
    """Something the user can put right. The message names the input, the fault and the fix."""


class AmbiguousFile(InputError):
    """A file that could be read in several ways. Each reading has its condition and its flags."""

    def __init__(self, fault: str, readings: dict[str, dict[str, str]]) -> None:
        self.readings = readings
        ways = (
            f"{condition}, use " + " ".join(f"--{k}={shlex.quote(v)}" for k, v in flags.items())
            for condition, flags in readings.items()
        )
        super().__init__("; ".join([fault, *ways]))


@contextlib.contextmanager
def reworded(fault: str, advice: str = "") -> Iterator[None]:
    """For libraries that raise many kinds of error on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{fault} ({brief(error)}){advice}") from error


def brief(error: Exception) -> str:
    return " ".join(str(error).split(". ")[0].split())[:120] or type(error).__name__
