"""A C-RAN scenario whose drops are grids of slots and bands."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from cranjax.core import driver, mesh
from cranjax.core.method import Method
from cranjax.core.problem import Drops, Outcome, Rates, Record
from cranjax.core.programs import program
from cranjax.core.source import Channels, Keys, Slots, Source, draw_keys, over_h
from cranjax.fronthaul.channels.motion import at_slot, paths
from cranjax.fronthaul.channels.propagation import with_directions
from cranjax.fronthaul.problem import Cran
from cranjax.fronthaul.scenario import GridScenario, Propagation
from cranjax.fronthaul.timeline import Timeline, slot_rates
from cranjax.numerics import lapack
from cranjax.numerics.linalg import adjoint, matmul, orthonormal_rows
from cranjax.numerics.precision import precision

KEPT_ENTRIES = 2**23  # of a chunk's channels, up to which they are made once for all methods
SCHEDULES = ((1, 24), (3, 8), (12, 2), (2, 2))  # bands and slots per design, for a frontier


class Grid(Cran):
    """Each slot's blocks have the axis [drop x band]."""

    scenario: GridScenario

    @property
    def takes_rows_as_given(self) -> bool:  # type: ignore[override]
        return self.scenario.link == "downlink"

    def draw(self, keys: Keys) -> Any:
        return over_h(lambda h: jnp.stack(list(h), 1), self._lazily(keys, lambda array: array))

    def source(self, key: PRNGKeyArray) -> Source:
        return precision(False)(lambda numbers: self._lazily(draw_keys(key, numbers), np.asarray))

    def drops(self, keys: Keys, channels: Channels) -> Drops:
        by_slot = over_h(lambda h: h.swapaxes(0, 1), channels)
        slots = (_in_a_row(keys, by_slot, slot) for slot in range(self.scenario.slots))
        return Drops([self.prepare(*slot) for slot in slots], self, False)

    def on_devices(self, keys: Keys, channels: Channels) -> Drops:
        (h, gain, *_), count = channels, self.scenario.slots
        kept = (
            KEPT_ENTRIES
            * jax.device_count()
            // (len(keys) * self.scenario.bands * math.prod(self.shape))
        )
        double = any(self._is_strong(Channels(slot, gain)) for slot in h)
        slots = Slots(lambda t: self._placed(*_in_a_row(keys, channels, t), double), count, kept)
        return Drops(slots, self, double)

    def run(
        self,
        method: Method,
        drops: Drops,
        every_round: bool = False,
        stopwatch: Callable | None = None,
        record: Record | None = None,
    ) -> Outcome:
        return Timeline(self, method, drops.slots, stopwatch).run(record)

    def score(self, designs: dict, drops: Drops, ledger: driver.Ledger, record: Record) -> Rates:
        """Without an F of their own, beams are made from the W H that would have been reported."""
        s, rates = self.scenario, []
        lag = s.report_lag
        for slot, blocks in enumerate(drops.slots):
            given = {k: mesh.shard(_flat(array[:, slot])) for k, array in designs.items()}
            w = blocks.after_whitening(given[""])
            known = given[".f"] * self.unit(blocks) if ".f" in given else None
            if known is not None and blocks.whitening and not self.takes_rows_as_given:
                known = matmul(_orthonormalising(w), known)
            if known is None and s.link == "downlink":
                known = matmul(w, drops.slots[max(slot - lag, 0)].seen) * (slot >= lag)
            record("", given[""])
            if slot >= s.warm_up_slots:
                rates.append(slot_rates(self, w, known, ledger, blocks))
        return jnp.stack(rates).mean(0)

    def sample_of(self, made: dict[str, list], drops: Drops, slot: int) -> tuple:
        blocks = drops.slots[slot]
        return blocks.after_whitening(made[""][slot]), made[".f"][slot] * self.unit(blocks), blocks

    def unit(self, blocks: Any) -> Array:
        """From a physical F to the one that methods see."""
        return jnp.sqrt(self.scenario.snr * blocks.powers / blocks.floor)

    def ledger(self, method: Method, drops: Drops) -> driver.Ledger:
        return Timeline(self, method, drops.slots, None).ledger

    def one_block(self) -> Any:
        return Cran(self.system, self.scenario, self.shape, self.field, is_drawn=self.is_drawn)

    def variants(self, method: Any, budget: int) -> dict[str, dict[str, Any]]:
        """A method that makes round trips is held for several numbers of bands and slots."""
        if not method.central:
            return {"": {}}
        return {f" {b}x{t}": {"bands_per_design": b, "slots_per_design": t} for b, t in SCHEDULES}

    def _lazily(self, keys: Keys, place: Callable) -> Any:
        drops, propagation = paths(keys, self.scenario), self.scenario.part(Propagation)
        make = precision(False)(lambda slot: place(at_slot(drops, slot, propagation)))
        h = Slots(make, self.scenario.slots)
        return with_directions(h, place(drops.gain), place(drops.angles), propagation)


def _in_a_row(keys: Keys, channels: Any, slot: int) -> tuple[Any, Any]:
    blocks = over_h(lambda h: _flat(h[slot]), channels)
    bands = len(blocks.h) // len(keys)
    keys = _block_keys(keys, slot + np.arange(bands) * 2**20)
    return keys, blocks


@program()
def _block_keys(keys: Keys, numbers: Array) -> Any:
    each = jax.vmap(jax.random.fold_in, (None, 0))
    return jax.vmap(each, (0, None))(keys, numbers).ravel()


def _orthonormalising(w: Array) -> Array:
    """The triangular matrix by which Gram-Schmidt multiplies `w`."""
    return adjoint(lapack.inverse(matmul(orthonormal_rows(w), adjoint(w))))


def _flat(array: Any) -> Any:
    return array.reshape(-1, *array.shape[2:])
