"""`sketch`, `subspace` and `global`: the centre improves on `local-dnn` within the reported rows.

`sketch` reports a few rows, and `global` all. `subspace` adds rows that the centre asks for.
"""

import math
from typing import Any, ClassVar, Self

from cranjax.core.algorithm import Config
from cranjax.core.limits import MAX_ANTENNAS
from cranjax.core.method import Method, bind
from cranjax.core.options import option
from cranjax.errors import InputError
from cranjax.fronthaul.methods.central import CentralDesign, Shape
from cranjax.fronthaul.methods.learned import FromLocalDnn
from cranjax.fronthaul.methods.mixing import optimise
from cranjax.fronthaul.problem import Cran


class Global(CentralDesign, FromLocalDnn):
    look = "#000000", "*", "-."
    steps: ClassVar[int] = 200
    central_steps: int | None = option(
        None,
        "gradients in one central optimisation (15; subspace: 50; guided: 100; global: 200)",
        low=1,
        high=100_000,
    )

    def requires(self, problem: Cran) -> Config:
        """The whole channel has every user in it."""
        return {"reported_users": None} if problem.scenario.reported_users else {}

    def resolved(self, problem: Cran) -> Self:
        return self.filled(central_steps=self.steps)

    def plans(self, problem: Cran) -> list[Config]:
        return [] if problem.scenario.grid else [{}]

    def build(self, problem: Cran, rows: Any = None, rounds: int = 0) -> Method:
        first = self.local_dnn().beginning(problem)
        return self.protocol(problem, first, bind(optimise, steps=self.central_steps), rows, rounds)


class Sketch(Global):
    look, steps = ("#009E73", "D", "-"), 15
    rows_per_dim: ClassVar[tuple[float, ...]] = (4, 1.5, 2, 3, 6, 8)  # the first is the default
    sketch_rows: int | None = option(
        None, "rows L in the first report (4 K; subspace: 4.5 K)", low=1, high=MAX_ANTENNAS
    )

    def requires(self, problem: Cran) -> Config:
        return {}

    def plans(self, problem: Cran) -> list[Config]:
        """A plan is for the most rate, whatever the centre's work."""
        return [{"central_steps": Subspace.steps} for _ in super().plans(problem)]

    def resolved(self, problem: Cran) -> Self:
        _, antennas, _, dims, _ = problem.sizes
        rows = self.sketch_rows or min(math.ceil(self.rows_per_dim[0] * dims), problem.sizes.rank)
        if not dims <= rows <= antennas:
            raise InputError(
                f"--sketch_rows={rows}, but it must be from K={dims} to the {antennas} antennas"
            )
        return super().resolved(problem).filled(sketch_rows=rows)

    def build(self, problem: Cran, rows: Any = None, rounds: int = 0) -> Method:
        return super().build(problem, self.sketch_rows, rounds)

    def grid(self, problem: Cran, budget: int, rounds: int = 0) -> dict[str, Config]:
        dims = problem.sizes.dims
        allowed = range(dims + 1, problem.sizes.rank - rounds * dims)
        fitting = [n for n in allowed if Shape.of(problem, n).entries(rounds) <= budget]
        sizes = {math.ceil(ratio * dims) for ratio in self.rows_per_dim} | set(fitting[-1:])
        return {f" L={n}": {"sketch_rows": n} for n in allowed if n in sizes}


class Subspace(Sketch):
    look, steps = ("#882255", "p", "-"), 50
    rows_per_dim = (4.5, 3)
    rounds: int = option(1, "subspace: rounds that add rows", low=0, high=1000)

    def resolved(self, problem: Cran) -> Self:
        """It stops growing once no K directions are left."""
        sized: Any = super().resolved(problem)
        left = (problem.sizes.rank - sized.sketch_rows) // problem.sizes.dims
        return sized.replace(rounds=max(0, min(self.rounds, left)))

    def build(self, problem: Cran, rows: Any = None, rounds: int = 0) -> Method:
        return super().build(problem, rounds=self.rounds)

    def grid(self, problem: Cran, budget: int, rounds: int = 1) -> dict[str, Config]:
        return super().grid(problem, budget, rounds)
