"""`uncompressed` and `single-cell`: the references that use every antenna."""

from typing import Any

import jax.numpy as jnp

from cranjax.core.algorithm import Algorithm, Config
from cranjax.core.driver import Ledger
from cranjax.core.method import Local, Method, Step
from cranjax.core.problem import Drops, Outcome
from cranjax.fronthaul.blocks import Blocks
from cranjax.fronthaul.clusters import user_centric_clusters
from cranjax.fronthaul.problem import Cran


class Uncompressed(Algorithm[Cran]):
    """Every antenna's samples cross the fronthaul, quantised as in O-RAN's category A."""

    look = "#444444", "_", "--"
    signalling = "reference"

    def requires(self, problem: Cran) -> Config:
        return {"dims": problem.sizes.antennas}

    def build(self, problem: Cran) -> Method:
        return Method(_forward_all)

    def run(self, drops: Drops, **options: Any) -> Outcome:
        return super().run(drops, **options | {"record": None})  # W is only the identity


class SingleCell(Uncompressed):
    """A user's strongest radio head serves it alone, with no fronthaul."""

    look = "#777777", "x", ":"

    def requires(self, problem: Cran) -> Config:
        return super().requires(problem) | {
            "cluster_size": 1,
            "reported_users": None,
            "bits": None,
            "signalling_bits": None,
        }

    def run(self, drops: Drops, **options: Any) -> Outcome:
        alone = drops.map(_served_alone)
        return super().run(alone, **options)._replace(ledgers=[Ledger()])


def _forward_all(local: Local) -> Step:
    report = local.link.shortlist.shorten(local.h, local.gain[local.rrh])
    return Step(jnp.eye(len(local.h), dtype=local.h.dtype), report)


def _served_alone(blocks: Blocks) -> Blocks:
    return blocks._replace(clusters=user_centric_clusters(blocks.gain * blocks.floor[..., 0], 1))
