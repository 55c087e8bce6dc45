"""The errors that users see."""

import shlex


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
