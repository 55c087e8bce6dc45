"""A multi-cell scenario at its channels' sizes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cranjax.core import driver, mesh
from cranjax.core.method import Central, Method
from cranjax.core.problem import Drops, Outcome, Problem, Rates, Record
from cranjax.core.programs import program
from cranjax.core.source import Channels, Keys
from cranjax.errors import InputError
from cranjax.feedback.channels import sample
from cranjax.feedback.rates import FLOAT32_ENERGY, user_rates, utility
from cranjax.feedback.scenario import Propagation, Scenario
from cranjax.feedback.scheme import User, strongest_mode
from cranjax.feedback.wmmse import within_budget
from cranjax.numerics.devices import over_draws
from cranjax.numerics.linalg import abs2, inverse_root, matmul, normalise


class Sizes(NamedTuple):
    cells: int
    users_per_cell: int
    user_antennas: int
    antennas: int
    feedback_bits: int


class Cells(Problem[Scenario]):
    """Its blocks are every user's view, with the axes [block, cell, user]."""

    tuning_effort = 6  # since its rates vary more

    @property
    def sizes(self) -> Sizes:
        cells, users, _, rx, tx = self.shape
        return Sizes(cells, users, rx, tx, self.scenario.feedback_bits)

    @property
    def design_shape(self) -> tuple[int, ...]:
        return *self.shape[:2], self.sizes.antennas, self.sizes.user_antennas

    def measure(self) -> tuple[str, int]:
        return "Sum rate per cell", self.sizes.users_per_cell

    def draw(self, keys: Keys) -> Channels:
        return sample(keys, self.scenario.part(Propagation))

    def needs_double(self, energy: np.ndarray) -> bool:
        return bool(energy.sum(-1).max() > FLOAT32_ENERGY)

    def prepare(self, keys: Keys, channels: Channels) -> User:
        return _views(keys, channels.h)

    def drive(self, method: Method, blocks: User, **options: Any) -> driver.Trace:
        return driver.run(method, *_in_a_row(blocks), **options)

    def outcome(
        self, trace: driver.Trace, blocks: User, every_round: bool, record: Record
    ) -> Outcome:
        v, read = trace.output
        shape, (_, *wanted) = list(getattr(v, "shape", ())[2:]), self.design_shape
        if len(shape) != 3 or shape[:2] != wanted[:2] or shape[2] > wanted[2]:
            raise InputError(
                f"its precoders have shape {shape}, but must be [user, tx, rx] = {wanted}"
            )
        v, rates = _score(v, blocks.links)
        record("", v)
        figures = None if read is None else {"cos2": _cos2(read, blocks)}
        return Outcome([rates], trace.ledgers, figures=figures)

    def score(self, designs: dict, drops: Drops, ledger: driver.Ledger, record: Record) -> Rates:
        design = mesh.shard(designs[""])
        record("", design)
        return self.rates(design, drops.slots[0])

    def rates(self, design: Array, blocks: User) -> Rates:
        return _score(design, blocks.links)[1]

    def utility(self, rates: Rates) -> Array:
        """The mean sum rate per cell. For fairness, what it would be at the geometric mean."""
        mean = utility(rates, self.scenario.fair).mean()
        return self.sizes.users_per_cell * (jnp.exp(mean) if self.scenario.fair else mean)

    def adopt(self, given: Any) -> Any:
        from cranjax.feedback.methods.custom import Custom

        return Custom(given=given)


@program()
def _views(keys: Keys, h: Array) -> User:
    cells, users = h.shape[1:3]
    return User(
        links=h.astype(jnp.promote_types(h.dtype, jnp.complex64)),
        serving=jnp.broadcast_to(jnp.eye(cells, dtype=bool)[None, :, None], h.shape[:4]),
        seed=jax.vmap(lambda key: jax.random.key_data(jax.random.split(key, (cells, users))))(keys),
    )


@program()
def _in_a_row(users: User) -> tuple[User, Central]:
    return jax.tree.map(lambda x: jax.lax.collapse(x, 1, 3), users), Central(
        key=users.seed[:, 0, 0]
    )


@program()
def _cos2(read: Array, users: User) -> Array:
    """The share of the best beam's gain that a matched one gets, over each drop's heard users."""

    def one(read: Array, users: User) -> Array:
        h, heard = (jax.lax.collapse(x, 0, 2) for x in (users.channel(), users.hears_station()))
        through = matmul(h, normalise(strongest_mode(read.astype(h.dtype))).conj()[..., None])
        cos2 = abs2(through).sum((-2, -1)) * inverse_root(abs2(strongest_mode(h)).sum(-1)) ** 2
        return cos2.sum() / jnp.maximum(heard.sum(), 1)

    return over_draws(one)(read, users)


@program()
def _score(v: Array, h: Array) -> tuple[Array, Rates]:
    """The precoders that are sent, within their budget and with Nr streams, and their rates."""
    v = within_budget(jnp.pad(v.astype(h.dtype), [(0, 0)] * 4 + [(0, h.shape[-2] - v.shape[-1])]))
    return v, over_draws(user_rates)(h, v).reshape(len(h), -1)
