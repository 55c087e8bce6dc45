"""What a system exports. Nothing here imports JAX, so help and mistakes in flags are instant."""

import ast
import functools
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from cranjax.core import limits
from cranjax.core.options import Options, option
from cranjax.errors import InputError


class Scenario(Options):
    """A network and its conditions. Each system composes its own from groups of settings."""

    system: ClassVar[str]
    per_entry: ClassVar[tuple[str, ...]] = ()  # the settings that one method may have its own of
    default_methods: ClassVar[str]
    trained_method: ClassVar[str]  # by default
    default_draws: ClassVar[int] = 200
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

    @property
    def grid(self) -> tuple[int, ...]:
        """The slots and bands of a drop, if it has more than one block."""
        return ()

    def idle(self) -> dict[str, str]:
        """What each setting that is given, and has no effect, would need."""
        return {}

    def refuse_idle(self, names: Container[str] | None = None) -> None:
        for name, need in self.idle().items():
            if names is None or name in names:
                raise InputError(f"--{name} has no effect without {need}; use both or neither")

    def changed(self, changes: dict[str, Any]) -> Self:
        """With one method's own settings, and less the common ones that those leave idle."""
        own = self.replace(**changes)
        return own.replace(**{name: own.fields()[name].default for name in own.idle()})

    def fitted(self, shape: tuple[int, ...], typed: Container[str]) -> Self:
        """With the defaults that were not `typed` cut down to channels of this shape."""
        return self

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
    costs: tuple[str, ...]  # the figures that its tables show
    yardsticks: tuple[
        str, ...
    ]  # for a plan: the reference, the conventional method and the paper's
    caption: str  # of those tables
    problem: Callable[..., Any]  # a `Problem` from (scenario, shape, field), which loads JAX

    def nearest(self, scenario: Scenario) -> dict[str, Any]:
        """The fewest flags that give this scenario."""
        given = scenario.asdict().items()
        flags = (
            {"scenario": name} | {k: v for k, v in given if getattr(named, k) != v}
            for name, named in self.scenarios.items()
            if type(named) is type(scenario)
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
