"""A scenario at its channels' sizes: how drops are prepared, and designs scored."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from cranjax.core import driver, mesh
from cranjax.core.limits import MAX_SNR_DB
from cranjax.core.method import Method
from cranjax.core.source import Channels, Keys, Slots, Source, draw_keys, over_h
from cranjax.core.system import Scenario, System
from cranjax.errors import InputError
from cranjax.numerics.precision import on_host, precision

Rates = Float[Array, "block user"]
Record = Callable[[str, Array], None]  # is given each slot's designs, and a suffix for their label


class Outcome(NamedTuple):
    """One method's result on a batch."""

    rates: list[Rates]  # of each drop, after each round that was scored
    ledgers: list[driver.Ledger]  # likewise
    gradients: Array | float = 0  # per block
    figures: dict[str, Array] | None = None  # one value for each drop, whose mean is reported


@dataclasses.dataclass(frozen=True)
class Problem[S: Scenario](abc.ABC):
    system: System = dataclasses.field(compare=False)
    scenario: S
    shape: tuple[int, ...]  # of one block's channel
    field: str
    tuning_effort: ClassVar[int] = 1  # times the usual validation draws

    @abc.abstractmethod
    def draw(self, keys: Keys) -> Any:
        """The scenario's own channels, one drop for each key."""

    @property
    @abc.abstractmethod
    def sizes(self) -> Any:
        """What a user's network is built for."""

    @property
    @abc.abstractmethod
    def design_shape(self) -> tuple[int, ...]: ...

    @abc.abstractmethod
    def needs_double(self, energy: np.ndarray) -> bool:
        """Whether float32 could fail for links of this total |h|^2 over the noise."""

    @abc.abstractmethod
    def prepare(self, keys: Keys, channels: Channels) -> PyTree:
        """Blocks, as `drive` and `score` take them, from channels in units of the noise."""

    @abc.abstractmethod
    def drive(self, method: Method, blocks: PyTree, **options: Any) -> driver.Trace:
        """Runs a method on what the network knows. `options` are the driver's."""

    @abc.abstractmethod
    def outcome(
        self, trace: driver.Trace, blocks: PyTree, every_round: bool, record: Record
    ) -> Outcome:
        """Scores a run on the true channel, trusting nothing but its messages."""

    @abc.abstractmethod
    def score(
        self, designs: dict[str, Any], drops: "Drops", ledger: driver.Ledger, record: Record
    ) -> Rates:
        """The rates of designs that were made elsewhere, given by their suffixes."""

    def run(
        self,
        method: Method,
        drops: "Drops",
        every_round: bool = False,
        stopwatch: Callable | None = None,
        record: Record | None = None,
    ) -> Outcome:
        trace = self.drive(method, drops.slots[0], stopwatch=stopwatch)
        return self.outcome(trace, drops.slots[0], every_round, record or discard)

    def changed(self, changes: dict[str, Any]) -> Self:
        """The same channels under one method's own settings."""
        return (
            dataclasses.replace(self, scenario=self.scenario.changed(changes)) if changes else self
        )

    def one_block(self) -> Self:
        """What methods are tuned on."""
        return self

    def variants(self, method: Any, budget: int) -> dict[str, dict[str, Any]]:
        """The settings of a method that a frontier tries."""
        return method.grid(self, budget)

    @abc.abstractmethod
    def utility(self, rates: Rates) -> Float[Array, ""]:
        """The scenario's objective, in the units of its mean rate."""

    @abc.abstractmethod
    def adopt(self, given: Any) -> Any:
        """The `Algorithm` for a user's function, protocol or network."""

    @abc.abstractmethod
    def measure(self) -> tuple[str, int]:
        """What a mean rate is called, and the users whose rates it adds."""

    def load(self, ledger: driver.Ledger, figures: dict[str, Any]) -> dict[str, float]:
        """Further figures of a method with this signalling and these results."""
        return {}

    @property
    def antenna_axes(self) -> tuple[int, ...]:
        return tuple(
            self.system.axes.index(name) - len(self.shape) for name in self.system.antenna_axes
        )

    def sample(self, key: PRNGKeyArray, numbers: np.ndarray | Sequence[int]) -> Any:
        return self.draw(draw_keys(key, numbers))

    def source(self, key: PRNGKeyArray) -> Source:
        # Random numbers differ between precisions, so they are always drawn in one.
        return precision(False)(lambda numbers: jax.device_get(self.sample(key, numbers)))

    def drops(self, keys: Keys, channels: Channels) -> "Drops":
        """From arrays in units of the noise."""
        return Drops([self.prepare(keys, channels)], self, False)

    def on_devices(self, keys: Keys, channels: Channels) -> "Drops":
        """From a source's channels, in the precision that they need."""
        double = self._is_strong(channels)
        return Drops([self._placed(keys, channels, double)], self, double)

    def blank(self) -> "Drops":
        """The shapes of one drop, for finding faults without running anything."""
        kind = np.float32 if self.field == "real" else np.complex64
        h = jax.ShapeDtypeStruct((1, *self.scenario.grid, *self.shape), kind)
        gain = np.zeros((1, *np.delete(self.shape, self.antenna_axes)), np.float32)
        return jax.eval_shape(self.drops, jax.random.key(0)[None], Channels(h, gain))

    def _is_strong(self, channels: Channels) -> bool:
        snr, energy = self.scenario.snr, np.square(abs(channels.h), dtype=float)
        if not float(channels.gain.max()) * snr <= 10 ** (MAX_SNR_DB / 10 + 2):
            raise InputError(f"a link is over {MAX_SNR_DB} dB above the noise; check --snr_db")
        return self.needs_double(snr * energy.sum(self.antenna_axes))

    def _placed(self, keys: Keys, channels: Channels, double: bool) -> PyTree:
        snr, real = np.float64(self.scenario.snr), np.float64 if double else np.float32
        kind = np.result_type(real, np.complex64) if np.iscomplexobj(channels.h) else real
        scaled = over_h(lambda h: (h * snr**0.5).astype(kind), channels)
        scaled = scaled._replace(gain=(channels.gain * snr).astype(real))
        with precision(double):
            blocks = self.prepare(keys, scaled)
            return blocks if on_host(double) else mesh.shard(blocks)


def discard(suffix: str, designs: Array) -> None:
    """The `Record` of a run whose designs are not wanted."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Drops:
    """A batch of drops. Use it inside `precision(double)`."""

    slots: Sequence[PyTree]  # each holds the blocks of all drops and bands
    problem: Any = dataclasses.field(metadata={"static": True})
    double: bool = dataclasses.field(metadata={"static": True})

    def map(self, function: Callable[[PyTree], PyTree]) -> "Drops":
        slots = self.slots
        return dataclasses.replace(self, slots=Slots(lambda t: function(slots[t]), len(slots)))

    def value(self, method: Method, every_round: bool = False) -> Float[Array, ""]:
        """The objective after the last round, or its sum over the rounds."""
        rates = self.problem.run(method, self, every_round).rates
        return len(rates) * self.problem.utility(jnp.concatenate(rates))
