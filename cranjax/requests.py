"""Sorts a command's loose settings into checked ones, so that mistakes show before JAX loads."""

from typing import Any

from cranjax import systems
from cranjax.core.entries import Methods, parse_entries
from cranjax.core.options import refuse_others
from cranjax.core.settings import DrawSettings, FileSettings, TrainingSettings
from cranjax.core.system import Scenario
from cranjax.errors import InputError


class Request:
    """`options` are the settings that are left for the methods, or for their training."""

    def __init__(
        self,
        scenario: Scenario | str,
        methods: Methods | None,
        given: dict[str, Any],
        has_file: bool,
        training: bool = False,
    ) -> None:
        base = systems.scenario(scenario) if isinstance(scenario, str) else scenario
        self.system = system = systems.SYSTEMS[base.system]
        self.flags = {"scenario": scenario} if isinstance(scenario, str) else system.nearest(base)
        self.given, default = given, base.trained_method if training else base.default_methods
        self.entries = parse_entries(default if methods is None else methods, system.methods)
        of_scenario, of_file = base.parse(given), FileSettings.parse(given)
        for name in of_scenario.keys() & of_file:  # --users, which is the file's if there is one
            del (of_scenario if has_file else of_file)[name]
        self.has_file, self.scenario = has_file, base.replace(**of_scenario)
        self.file = FileSettings(**of_file)
        self.draws = DrawSettings(**DrawSettings.parse(given))
        own: list[Any] = [type(base), FileSettings] + [DrawSettings] * (not training)
        self.options = {
            k: v for k, v in given.items() if all(k not in kind.fields() for kind in own)
        }
        self.kinds = system.method_options(training) + [TrainingSettings] * training
        if all(entry.is_built_in for entry in self.entries):  # or they wait for the user's code
            refuse_others(self.options, *own, *self.kinds)
            for kind in self.kinds:
                self.options |= kind.parse(self.options)
        self._refuse_idle()
        if not has_file:
            for name in of_file:
                raise InputError(f"--{name} has no effect without --channels")
            self.fit(self.scenario.shape)

    def fit(self, shape: tuple[int, ...], owner: str = "the scenario") -> None:
        """Suits the scenario's defaults to channels of this shape, and refuses what cannot."""
        self.scenario = self.scenario.fitted(shape, self.flags | self.given)
        self.scenario.check(shape, owner)

    def _refuse_idle(self) -> None:
        """A common setting must affect some method, and a method's own must affect that one."""
        idle = set(self.scenario.idle())
        for entry in self.entries:
            changes = {k: v for k, v in entry.settings.items() if k in self.scenario.per_entry}
            own = self.scenario.replace(**changes)
            own.refuse_idle({*changes, *own.fields().keys() - own.per_entry})
            idle = {name for name in idle if name in own.idle() and name in own.per_entry}
        self.scenario.refuse_idle(idle)

    @property
    def settings(self) -> dict[str, Any]:
        """The scenario's, less those that a file of channels makes idle."""
        idle = self.system.propagation.fields() if self.has_file else {}
        return {name: value for name, value in self.scenario.asdict().items() if name not in idle}
