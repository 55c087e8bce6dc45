"""Fronthaul compression for C-RAN, after Qiao, Jiang and Yu."""

from pathlib import Path
from typing import Any

from cranjax.core.system import System
from cranjax.fronthaul.scenario import SCENARIOS, Propagation, Scenario

METHODS = {
    "single-cell": "single_cell:SingleCell",
    "antenna-selection": "antenna_selection:AntennaSelection",
    "evd": "local:Evd",
    "modified-evd": "local:ModifiedEvd",
    "local-mmse": "local:LocalMmse",
    "local-dnn": "learned:LocalDnn",
    "gd": "first_order:GradientAscent",
    "adam": "first_order:Adam",
    "rmsprop": "first_order:RmsProp",
    "meta-gru": "learned:MetaGru",
    "sketch": "sketch:Sketch",
    "subspace": "sketch:Subspace",
    "global": "sketch:Global",
}


def _problem(scenario: Scenario, shape: tuple[int, ...] = (), field: str = "") -> Any:
    from cranjax.fronthaul.problem import Cran

    return Cran(SYSTEM, scenario, shape or scenario.shape, field or scenario.field)


SYSTEM = System(
    name="fronthaul",
    scenarios=SCENARIOS,
    propagation=Propagation,
    inherited=("gap_db", "dims", "cluster_size"),
    axes=("rrh", "antenna", "user"),
    antenna_axes=("antenna",),
    layouts={
        "sionna": "draw rrh antenna user 1 symbol subcarrier",
        "cell-free-book": "(rrh antenna) draw user",
    },
    folder=Path(__file__).with_name("methods"),
    methods=METHODS,
    default_methods="evd,local-mmse,local-dnn,meta-gru,sketch,global",
    trained_method="meta-gru",
    costs=("overhead_entries", "round_trips", "central_gradients"),
    caption="Entries are per radio head and coherence block, and grads are the centre's.",
    problem=_problem,
)
