"""Fronthaul compression for C-RAN, after Qiao, Jiang and Yu."""

from pathlib import Path
from typing import Any

from cranjax.core.system import System
from cranjax.fronthaul.scenario import SCENARIOS, Drawn, Scenario

METHODS = {
    "single-cell": "references:SingleCell",
    "uncompressed": "references:Uncompressed",
    "lp-mmse-lsfd": "distributed:LpMmseLsfd",
    "antenna-selection": "antenna_selection:AntennaSelection",
    "dft-beams": "dft_beams:DftBeams",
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
    "guided": "guided:Guided",
    "conditional-klt": "conditional_klt:ConditionalKlt",
    "global": "sketch:Global",
}


def _problem(scenario: Scenario, shape: tuple[int, ...] = (), field: str = "") -> Any:
    from cranjax.fronthaul.grid import Grid
    from cranjax.fronthaul.problem import Cran

    kind = Grid if scenario.grid else Cran
    return kind(
        SYSTEM, scenario, shape or scenario.shape, field or scenario.field, is_drawn=not shape
    )


SYSTEM = System(
    name="fronthaul",
    scenarios=SCENARIOS,
    propagation=Drawn,
    inherited=("gap_db", "dims", "cluster_size"),
    axes=("rrh", "antenna", "user"),
    antenna_axes=("antenna",),
    layouts={
        "sionna": "draw rrh antenna user 1 symbol subcarrier",
        "sionna-downlink": "conj draw user 1 rrh antenna symbol subcarrier",
        "sionna-rt": "rrh antenna user 1 symbol subcarrier",
        "sionna-rt-downlink": "conj user 1 rrh antenna symbol subcarrier",
        "cell-free-book": "(rrh antenna) realisation user",
    },
    folder=Path(__file__).with_name("methods"),
    methods=METHODS,
    costs=("overhead_entries", "round_trips", "central_gradients"),
    yardsticks=("uncompressed", "evd", "meta-gru"),
    caption="Entries are per radio head and block, and so are the gradients that the centre takes.",
    problem=_problem,
)
