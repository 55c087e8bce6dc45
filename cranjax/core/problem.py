"""A scenario at its channels' sizes: how drops are prepared, and designs scored."""

import abc
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from cranjax.core import driver, mesh
from cranjax.core.limits import MAX_SNR_DB
from cranjax.core.method import Method
from cranjax.core.source import Channels, Keys, Source, draw_keys
from cranjax.core.system import Scenario, System
from cranjax.errors import InputError
from cranjax.numerics.precision import on_host, precision

S = TypeVar("S", bound=Scenario)
Rates = Float[Array, "block user"]


class Outcome(NamedTuple):
    """One method's result on a batch."""

    design: Array | None
    rates: list[Rates]  # after each round that was scored
    ledgers: list[driver.Ledger]  # likewise
    gradients: Array | int = 0


@dataclasses.dataclass(frozen=True)
class Problem(abc.ABC, Generic[S]):
    system: System = dataclasses.field(compare=False)
    scenario: S
    shape: tuple[int, ...]  # of one block's channel
    field: str
    tuning_effort: ClassVar[int] = 1  # times the usual validation draws

    @abc.abstractmethod
    def draw(self, keys: Keys) -> Channels:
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
    def outcome(self, trace: driver.Trace, blocks: PyTree, every_round: bool) -> Outcome:
        """Scores a run on the true channel, trusting nothing but its messages."""

    @abc.abstractmethod
    def score(self, design: Array, blocks: PyTree, ledger: driver.Ledger) -> Rates:
        """The rates of a design that was made elsewhere."""

    @abc.abstractmethod
    def utility(self, rates: Rates) -> Float[Array, ""]:
        """The scenario's objective, in the units of its mean rate."""

    @abc.abstractmethod
    def adopt(self, given: Any) -> Any:
        """The `Algorithm` for a user's function, protocol or network."""

    @abc.abstractmethod
    def measure(self) -> tuple[str, int]:
        """What a mean rate is called, and the users whose rates it adds."""

    def load(self, ledger: driver.Ledger, rate: float) -> dict[str, float]:
        """Further figures of a method with this signalling and mean rate."""
        return {}

    @property
    def antenna_axes(self) -> tuple[int, ...]:
        return tuple(
            self.system.axes.index(name) - len(self.shape) for name in self.system.antenna_axes
        )

    def sample(self, key: PRNGKeyArray, numbers: np.ndarray | Sequence[int]) -> Channels:
        return self.draw(draw_keys(key, numbers))

    def source(self, key: PRNGKeyArray) -> Source:
        # Random numbers differ between precisions, so they are always drawn in one.
        return precision(False)(lambda numbers: jax.device_get(self.sample(key, numbers)))

    def drops(self, keys: Keys, channels: Channels, double: bool = False) -> "Drops":
        """From h [drop, slot, band, ...] and gain [drop, ...] in units of the noise.

        An h with no slot and band axes holds drops of one block.
        """
        h, gain = channels
        h = h.reshape(len(h), -1, h.shape[2] if h.ndim > len(self.shape) + 1 else 1, *self.shape)
        _, slots, bands = h.shape[:3]
        each = [keys] * slots
        if slots * bands > 1:
            each = list(
                jax.vmap(lambda key: jax.random.split(key, (slots, bands)), out_axes=1)(
                    keys
                ).reshape(slots, -1)
            )
        blocks = (
            Channels(h[:, t].reshape(-1, *self.shape), gain.repeat(bands, 0)) for t in range(slots)
        )
        return Drops(list(map(self.prepare, each, blocks)), self, double)

    def on_devices(self, keys: Keys, channels: Channels) -> "Drops":
        """From physical channels on the host, in the precision that they need."""
        snr, h = self.scenario.snr, channels.h
        if not float(channels.gain.max()) * snr <= 10 ** (MAX_SNR_DB / 10 + 2):
            raise InputError(f"a link is over {MAX_SNR_DB} dB above the noise; check --snr_db")
        double = self.needs_double(snr * np.square(abs(h), dtype=float).sum(self.antenna_axes))
        real = np.float64 if double else np.float32
        h = (h * np.float64(math.sqrt(snr))).astype(
            np.result_type(real, np.complex64) if np.iscomplexobj(h) else real
        )
        with precision(double):
            drops = self.drops(
                keys, Channels(h, (channels.gain * np.float64(snr)).astype(real)), double
            )
            return drops if on_host(double) else mesh.shard(drops)

    def blank(self) -> "Drops":
        """The shapes of one drop, for finding faults without running anything."""
        h = np.zeros((1, *self.shape), np.float32 if self.field == "real" else np.complex64)
        gain = np.zeros(np.delete(h.shape, self.antenna_axes), np.float32)
        return jax.eval_shape(lambda: self.drops(jax.random.key(0)[None], Channels(h, gain)))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Drops:
    """A batch of drops. Use it inside `precision(double)`."""

    slots: list[PyTree]  # each holds the blocks of all drops and bands
    problem: Any = dataclasses.field(metadata={"static": True})
    double: bool = dataclasses.field(metadata={"static": True})

    def run(
        self, method: Method, every_round: bool = False, stopwatch: Callable | None = None
    ) -> Outcome:
        """Rates averaged over the slots, with the last one's design and signalling."""

        def slot(memory: PyTree, blocks: PyTree) -> tuple[PyTree, Outcome]:
            trace = self.problem.drive(method, blocks, memory=memory, stopwatch=stopwatch)
            return trace.memory, self.problem.outcome(trace, blocks, every_round)

        *earlier, last = driver.repeat(slot, None, self.slots)
        if not earlier:
            return last
        rates = jax.tree.map(lambda *r: sum(r) / len(r), last.rates, *(e.rates for e in earlier))
        return last._replace(rates=rates)

    def value(self, method: Method, every_round: bool = False) -> Float[Array, ""]:
        """The objective after the last round, or its sum over the rounds."""
        rates = self.run(method, every_round).rates
        return len(rates) * self.problem.utility(jnp.concatenate(rates))
