"""Fronthaul compression and limited-feedback beamforming for cellular networks, in JAX.

The public names load on first use, so importing cranjax is instant and changes no JAX setting.
"""

import importlib
from typing import Any

_NAMES = {
    "errors": "InputError",
    "systems": "scenario sample_channels",
    "core.options": "option",
    "core.source": "Channels",
    "core.method": "Method Exchange Local Step Reply Refit Guide bind",
    "core.algorithm": "Algorithm Learned",
    "numerics.linalg": "orthonormal_rows",
    "fronthaul.api": "evd effective_channel uplink_rates downlink_rates beamformers "
    "ascent_f ascent_w",
    "fronthaul.clusters": "user_centric_clusters",
    "fronthaul.link.link": "Link",
    "fronthaul.link.simulator": "simulate",
    "feedback.rates": "multicell_rates",
    "feedback.wmmse": "wmmse coordinated_wmmse",
    "feedback.codes.rvq": "rvq rvq_error",
    "feedback.scheme": "Scheme User",
    "training.api": "train",
    "training.checkpoints": "load_checkpoint",
    "evaluation.api": "evaluate",
    "evaluation.score": "score",
    "evaluation.results": "Results",
    "evaluation.studies": "sweep frontier",
    "evaluation.planning": "plan",
    "reporting.store": "save load_results",
    "reporting.merge": "plot",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("cranjax")
    if name not in _HOMES:
        raise AttributeError(f"module 'cranjax' has no attribute '{name}'")
    value = globals()[name] = getattr(importlib.import_module(f"cranjax.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
