"""`single-cell`: all antennas of a user's strongest radio head serve it, with no fronthaul."""

import dataclasses
from typing import Any

import jax.numpy as jnp

from cranjax.core.algorithm import Algorithm
from cranjax.core.driver import Ledger
from cranjax.core.problem import Drops, Outcome
from cranjax.fronthaul.link.scoring import score


class SingleCell(Algorithm):
    look = "#777777", "x", ":"
    signalling = "reference"

    def run(self, drops: Drops, **options: Any) -> Outcome:
        link = dataclasses.replace(drops.problem.link, quantiser=None)
        beams_from = drops.problem.scenario.beams_from
        alone = [blocks._replace(clusters=blocks.clusters[..., :1]) for blocks in drops.slots]
        rates = [score(None, None, 0, blocks, link, "equal", beams_from) for blocks in alone]
        return Outcome(None, [jnp.stack(rates).mean(0)], [Ledger()])
