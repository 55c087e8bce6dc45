"""Multi-cell downlink beamforming from B bits of feedback per user, after Ma et al."""

from pathlib import Path
from typing import Any

from cranjax.core.system import System
from cranjax.feedback.scenario import Drawn, Scenario

METHODS = {
    "perfect-csi": "references:PerfectCsi",
    "coordinated-wmmse": "references:Coordinated",
    "rvq-wmmse": "references:RvqWmmse",
    "best-user": "references:BestUser",
    "zero-forcing": "zero_forcing:ZeroForcing",
    "type1": "nr:Type1",
    "type2": "nr:Type2",
    "gcn-wmmse": "gcn:GcnWmmse",
    "data-driven": "data_driven:DataDriven",
    "adu-vib": "adu:AduVib",
    "adu": "adu:Adu",
    "adaptive": "adaptive:Adaptive",
}


def _problem(scenario: Scenario, shape: tuple[int, ...] = (), field: str = "") -> Any:
    from cranjax.feedback.problem import Cells

    return Cells(SYSTEM, scenario, shape or scenario.shape, "complex")  # as real files become


SYSTEM = System(
    name="feedback",
    scenarios={"nine-cell": Scenario()},
    propagation=Drawn,
    inherited=("feedback_bits",),
    axes=("cell", "user", "station", "rx", "tx"),
    antenna_axes=("rx", "tx"),
    layouts={},
    folder=Path(__file__).with_name("methods"),
    methods=METHODS,
    costs=("overhead_bits", "served", "cos2"),
    yardsticks=(),
    caption="Bits are per user. A user is served if its rate is over 0.01, and cos2 is the mean "
    "squared cosine between its channel and the direction that its station reads.",
    problem=_problem,
)
