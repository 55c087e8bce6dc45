"""What a system exports. Nothing here imports JAX, so help and mistakes in flags are instant."""

import ast
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from cranjax.core import limits
from cranjax.core.options import Options, option


class Scenario(Options):
    """A network and its conditions. Each system composes its own from groups of settings."""

    system: ClassVar[str]
    snr_db: float | None = option(
        None, "transmit power over the noise (from the powers)", low=-600, high=600
    )

    @property
    def snr(self) -> float:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...]:
        """That of one draw of its own channels. A file's replaces it."""
        raise NotImplementedError

    def check(self, shape: tuple[int, ...], owner: str = "the scenario") -> None:
        """Refuses channels of this shape if they are too large, or do not suit these settings."""

    def entries(self, shape: tuple[int, ...]) -> int:
        """In the largest array that is made for one draw of this shape."""
        raise NotImplementedError


class System(NamedTuple):
    name: str
    scenarios: dict[str, Any]
    propagation: type[Options]  # the settings that a file of channels makes idle
    inherited: tuple[str, ...]  # those that a file does not say, and its user should check
    axes: tuple[str, ...]  # of one draw of its channels
    antenna_axes: tuple[str, ...]  # those that gains lack; `--antennas` is the last one's length
    layouts: dict[str, str]  # named orders of a file's axes, besides `native`
    folder: Path  # of its methods' files
    methods: dict[str, str]  # FILE:CLASS by name
    default_methods: str
    trained_method: str  # by default
    costs: tuple[str, ...]  # the figures that its tables show
    caption: str  # of those tables
    problem: Callable[..., Any]  # a `Problem` from (scenario, shape, field), which loads JAX

    def nearest(self, scenario: Scenario) -> dict[str, Any]:
        """The fewest flags that give this scenario."""
        given = scenario.asdict().items()
        flags = (
            {"scenario": name} | {k: v for k, v in given if getattr(named, k) != v}
            for name, named in self.scenarios.items()
        )
        return min(flags, key=len)

    def method_options(self, training: bool = False) -> list[type[Options]]:
        """The options of its methods, or of their training: a class for each file."""
        files = [Path(__file__).with_name("algorithm.py"), *sorted(self.folder.glob("*.py"))]
        return [_declared(file, training) for file in files]


@functools.cache
def _declared(file: Path, training: bool) -> type[Options]:
    """Read from one of our own files' text, since importing it would load JAX."""
    source = file.read_text(encoding="utf-8")
    classes = ast.parse(source if "= option(" in source else "").body
    lines = [
        ast.unparse(line)
        for kind in classes
        if isinstance(kind, ast.ClassDef) and kind.name.endswith("Training") == training
        for line in kind.body
        if isinstance(line, ast.AnnAssign) and "= option(" in ast.unparse(line)
    ]
    names: dict[str, Any] = vars(limits) | {"Options": Options, "option": option}
    exec("\n ".join(["class Declared(Options):", *lines, "pass"]), names)
    return names["Declared"]
