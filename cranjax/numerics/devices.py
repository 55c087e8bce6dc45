"""What changes with the hardware: the choice of a path, and each device's share of the draws."""

from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import PartitionSpec
from jaxtyping import PyTree


def on_cpu() -> bool:
    """Paths that were tuned for a CPU give way to plain batched ones elsewhere."""
    device = jax.default_device.value
    return (getattr(device, "platform", device) or jax.default_backend()) == "cpu"


def on_own_draws(function: Callable) -> Callable:
    """Runs a function of arrays [draw, ...] on each device's own draws, if they are sharded.

    The compiler would gather a whole batch on every device for any loop or branch over draws.
    """

    def run(*args: PyTree) -> Any:
        leaves = jax.tree.leaves(args)
        first = max(map(jax.typeof, leaves), key=lambda kind: kind.sharding.mesh.size)
        mesh, draws = first.sharding.mesh, {jax.typeof(leaf).shape[:1] for leaf in leaves}
        split = mesh.size > 1 and mesh.are_all_axes_auto
        if not split or len(draws) > 1 or not first.shape or first.shape[0] % mesh.size:
            return function(*args)
        spec = PartitionSpec(mesh.axis_names)
        return jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)(
            *args
        )

    return run


def over_draws(function: Callable) -> Callable:
    """`jax.vmap`, with no traffic between devices."""
    return on_own_draws(jax.vmap(function))
