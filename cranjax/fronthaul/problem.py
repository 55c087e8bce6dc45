"""A C-RAN scenario at its channels' sizes."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cranjax.core import driver, mesh
from cranjax.core.method import Central, Method
from cranjax.core.problem import Drops, Outcome, Problem, Rates, Record
from cranjax.core.programs import program
from cranjax.core.source import Keys
from cranjax.errors import InputError
from cranjax.fronthaul.blocks import Blocks, Rules, prepare
from cranjax.fronthaul.channels.propagation import sample
from cranjax.fronthaul.kernels.beams import FLOAT32_ENERGY, peak_energy
from cranjax.fronthaul.link.link import Link
from cranjax.fronthaul.link.load import Load
from cranjax.fronthaul.link.scoring import score
from cranjax.fronthaul.scenario import Propagation, Scenario
from cranjax.numerics.linalg import abs2, matmul, orthonormal_rows
from cranjax.numerics.precision import is_concrete

REPLY_EXTRA_BITS = 3  # a mixing is short, and its errors let strong users through
LAST_REPORT_EXTRA_BITS = 4  # beams need a finer F than designs do


class Sizes(NamedTuple):
    rrhs: int
    antennas: int
    users: int
    dims: int
    field: str

    @property
    def rank(self) -> int:
        """More rows of a channel than these would be empty."""
        return max(self.dims, min(self.antennas, self.users))

    def checked(self, w: Any, batch_axes: int = 0) -> Array:
        """`w`, if it holds one radio head's design in each place of its batch."""
        shape, wanted = getattr(w, "shape", ())[batch_axes:], (self.dims, self.antennas)
        if shape != wanted:
            raise InputError(
                f"it gives W of shape {shape}, but it must be (dims, antennas) = {wanted}"
            )
        if jnp.iscomplexobj(w) and self.field == "real":
            raise InputError("it gives complex W, but the field is real")
        return w


@dataclasses.dataclass(frozen=True)
class Cran(Problem[Scenario]):
    takes_rows_as_given = False
    other_link: Link | None = dataclasses.field(default=None, compare=False)  # drawn in training
    is_drawn: bool = dataclasses.field(default=True, compare=False)  # and not a user's channels

    @functools.cached_property
    def link(self) -> Link:
        return self.other_link or Link.of(self.scenario, self.shape[-1])

    @functools.cached_property
    def bits(self) -> driver.MessageBits:
        if (bits := self.scenario.signalling_bits) is None:
            return driver.MessageBits()
        last = self.scenario.last_report_bits or bits + LAST_REPORT_EXTRA_BITS
        return driver.MessageBits(bits, self.scenario.reply_bits or bits + REPLY_EXTRA_BITS, last)

    @property
    def allocates(self) -> bool:
        """Which takes one gradient, and a byte for each dimension."""
        return self.scenario.bit_allocation != "equal"

    @property
    def sizes(self) -> Sizes:
        return Sizes._make((*self.shape, self.scenario.dims, self.field))

    @property
    def report_entries(self) -> int:
        """Those of one report of F."""
        return self.sizes.dims * self.link.shortlist.columns(self.sizes.users)

    @property
    def design_shape(self) -> tuple[int, ...]:
        return self.sizes.rrhs, self.sizes.dims, self.sizes.antennas

    def measure(self) -> tuple[str, int]:
        return "Rate per user", 1

    def draw(self, keys: Keys) -> Any:
        return sample(keys, self.scenario.part(Propagation))

    def needs_double(self, energy: np.ndarray) -> bool:
        return bool(peak_energy(energy).max() > FLOAT32_ENERGY)

    def rules(self, directional: bool) -> Rules:
        s, users = self.scenario, self.sizes.users
        return Rules(
            s.cluster_size if s.clustering == "strongest" else None,
            min(s.pilots or users, users),
            s.pilot_assignment,
            s.beams_from == "estimate",
            s.part(Propagation) if directional else None,
        )

    def prepare(self, keys: Keys, channels: Any) -> Blocks:
        s, rules = self.scenario, self.rules(hasattr(channels, "angles"))
        return prepare(
            keys, channels, s.power_control or None, s.pilot_snr(self.sizes.users), rules
        )

    def drive(self, method: Method, blocks: Blocks, **options: Any) -> driver.Trace:
        return driver.run(method, blocks.seen, self.central(blocks), bits=self.bits, **options)

    def central(self, blocks: Blocks) -> Central:
        return Central(blocks.gain, blocks.clusters, self.link, blocks.key)

    def checked(self, trace: driver.Trace, blocks: Blocks) -> driver.Trace:
        """`trace`, if its designs have W's shape and it leaves the centre with F."""
        *_, w = (self.sizes.checked(step.design, 2) for step in trace.steps)
        *shape, columns = getattr(trace.output, "shape", None) or (0,)
        fits = shape == [*w.shape[:3]] and self.link.shortlist.fits(columns, self.sizes.users)
        mistaken = (
            fits and columns == self.sizes.users and _is_mistaken(w, blocks.seen, trace.output)
        )
        if not fits or (is_concrete(mistaken) and mesh.gather(mistaken)):
            raise InputError(
                "it leaves the central processor without F = W H for orthonormal W; report F last, "
                "or compute it in `finish`"
            )
        return trace

    def outcome(
        self, trace: driver.Trace, blocks: Blocks, every_round: bool, record: Record
    ) -> Outcome:
        """Earlier rounds can be scored if each ended with an exact report of F's shape."""
        designs = [step.design for step in self.checked(trace, blocks).steps]
        sent = [*(step.report for step in trace.steps[:-1]), trace.output]
        all_f = all(getattr(report, "shape", None) == trace.output.shape for report in sent)
        first = 0 if every_round and all_f and self.scenario.signalling_bits is None else -1
        ledgers = [self.with_allocation(ledger) for ledger in trace.ledgers[first:]]
        rounds = designs[first:], sent[first:], [self.most_bits(ledger) for ledger in ledgers]
        one = functools.partial(self.rates, blocks=blocks)
        if is_concrete(sent):
            rates = list(map(one, *rounds, strict=True))
        else:
            rates = list(jax.vmap(one)(*map(jnp.array, rounds)))
        record("", _saved(designs[-1], blocks) if blocks.whitening else designs[-1])
        return Outcome(rates, ledgers, trace.gradients + self.allocates)

    def score(self, designs: dict, drops: Drops, ledger: driver.Ledger, record: Record) -> Rates:
        record("", w := mesh.shard(designs[""]))
        blocks = drops.slots[0]
        return self.rates(blocks.after_whitening(w), None, self.most_bits(ledger), blocks)

    def cut_set_rate(self, gbps: float) -> float:
        """All the fronthaul's bits, shared among the users. A real sample counts as half of one."""
        rrhs, _, users = self.shape
        per_sample = 1e9 * gbps / self.scenario.sample_rate * (2 if self.field == "real" else 1)
        return per_sample * rrhs / users

    def with_allocation(self, ledger: driver.Ledger) -> driver.Ledger:
        depths = [jax.ShapeDtypeStruct((1, 1, self.sizes.dims), np.uint8)] * self.allocates
        return dataclasses.replace(ledger, down=ledger.down.plus(depths, None))

    def utility(self, rates: Rates) -> Array:
        return jax.vmap(self.link.utility.__call__)(rates).mean() / rates.shape[1]

    def load(self, ledger: driver.Ledger, figures: dict[str, Any]) -> dict[str, float]:
        if self.scenario.bits is None:
            return {}
        load = Load.of(self.scenario, self.field, ledger.total.bits, figures.get("forwarded_dims"))
        rate = figures["mean_rate"]
        net = {} if self.scenario.fronthaul_gbps is None else {"net_rate": rate * load.carried}
        return {
            "fronthaul_bit_per_s": load.samples + load.signalling,
            "signalling_bit_per_s": load.signalling,
        } | net

    def ledger(self, method: Method, drops: Drops) -> driver.Ledger:
        """What a run would send, without running it."""
        ledgers = jax.eval_shape(lambda blocks: self.drive(method, blocks).ledgers, drops.slots[0])
        return self.with_allocation(ledgers[-1])

    def sample_of(self, made: dict[str, list], drops: Drops, slot: int) -> tuple:
        """From recorded designs: one slot's W, the F that is reported, and its blocks."""
        w, blocks = orthonormal_rows(made[""][slot]), drops.slots[slot]
        return (
            w,
            matmul(w, blocks.h if self.scenario.beams_from == "truth" else blocks.seen),
            blocks,
        )

    def search(self, *args: Any) -> Any:
        from cranjax.fronthaul.planning.search import Search

        return Search(self, *args)

    def adopt(self, given: Any) -> Any:
        from cranjax.fronthaul.methods.custom import Custom

        return Custom(given=given)

    def rates(self, w: Array, sent: Array | None, most_bits: Any, blocks: Blocks) -> Rates:
        rules = self.scenario.bit_allocation, self.scenario.beams_from
        return score(w, sent, most_bits, blocks, self.link, *rules)

    def most_bits(self, ledger: driver.Ledger) -> int:
        if self.scenario.bits is None:
            return 0
        return Load.of(self.scenario, self.field, ledger.total.bits).most_bits


@program()
def _saved(w: Array, blocks: Blocks) -> Array:
    """Gram-Schmidt is triangular, so `score` gets the method's own rows back from these."""
    return orthonormal_rows(blocks.at_antennas(w.astype(blocks.h.dtype)))


@program()
def _is_mistaken(w: Array, h: Array, sent: Array) -> Array:
    """Whether F was made from rows that are not orthonormal. A coarse F only scores less."""
    unit, raw = (
        abs2(sent - matmul(rows, h)).sum() for rows in (orthonormal_rows(w.astype(h.dtype)), w)
    )
    return unit > 2 * raw + 1e-6 * abs2(h).sum()
