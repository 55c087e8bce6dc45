"""What the compact networks read: real numbers of order 1 that no symmetry of the problem changes.

`network_gains` is 1 or 0. It switches every feature that comes from other radio heads' gains.
New features go last, since an earlier checkpoint's weights are padded with zeros.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact, Int

from cranjax.core.method import Local
from cranjax.fronthaul.clusters import membership
from cranjax.fronthaul.methods.local import heard_elsewhere
from cranjax.numerics.linalg import energy, inverse_root, row_times

OF_GAINS, OF_SETTING, OF_ROWS, OF_GRADIENT, OF_OBJECTIVE = 20, 16, 4, 7, 2

Rows = Inexact[Array, "dim user"]


def presence(local: Local) -> Float[Array, "user 1"]:
    gain = len(local.h) * local.gain[local.rrh, :, None]
    return gain / (1 + gain)


def of_gains(
    local: Local, own: Int[Array, " dim"], assigned: Bool[Array, "rrh user"], network_gains: Array
) -> Float[Array, "user feature"]:
    """How each user stands at this radio head, and how well the others cover it."""
    gains = len(local.h) * local.gain
    gain, elsewhere = gains[local.rrh], heard_elsewhere(local)
    rank = _count(gain[:, None] > gain[None], gain)
    dims, weakest_own, power = len(own), gain[own].min(), energy(local.h, 0)[0]
    here = [
        level(gain),
        level(power),
        jnp.zeros_like(gain).at[own].set(1),
        dims / (dims + rank),
        level(gain) - level(weakest_own),
        gain / (1 + gain.sum()),
    ]
    share = gains / (1 + gains.sum(1, keepdims=True))  # of each radio head's received power
    served = jnp.where(assigned, gains, 0).sum(0)
    network = [
        jnp.minimum(assigned.sum(0, dtype=gain.dtype), 2) - 1,
        level(served),
        gain / (1 + gain + served),
        level(elsewhere),
        gain / (1 + gain + elsewhere),
        1 / (1 + _count(gains > gain[None], gain)),
        jnp.log(share.sum(0) - share[local.rrh] + 0.01) / 2,
        jnp.ones_like(gain),
    ]
    # The centre can cancel only what is heard in the clusters of this radio head's own users.
    member = membership(local.clusters, len(gains)).astype(gain.dtype)
    partners = member[own].mean(0)
    network += [
        member[:, local.rrh],
        row_times(partners, jnp.where(assigned, gains, 0)) / (1 + served),
        row_times(partners, gains) / (1 + gain + elsewhere),
        (member.T * gains).sum(0) / (1 + gain + elsewhere),
    ]
    relative = [_ratio(1 + power, 1 + gain.max()) / 2, _ratio(1 + power, 1 + gain)]
    return jnp.stack(here + [feature * network_gains for feature in network] + relative, 1)


def of_setting(local: Local, dims: int, network_gains: Array) -> Float[Array, " feature"]:
    """The sizes, the load on the antennas, the clusters and the whole network, and the link."""
    antennas, link = len(local.h), local.link
    size = membership(local.clusters, len(local.gain)).sum(1).mean(dtype=local.gain.dtype)
    heard, power = 1 + presence(local).sum(), antennas * local.gain[local.rrh].sum()
    users, active = ((local.gain > 0).any(axis).sum(dtype=heard.dtype) for axis in (0, 1))
    loads = jnp.stack([antennas / 16, heard / antennas, heard / (1 + active * dims)])
    noise, load = link.quantiser.distortion if link.quantiser else 0.0, _ratio(users, active * dims)
    columns = [
        *jnp.log(jnp.clip(loads, 1 / 4, 5)).at[-1].multiply(network_gains),
        *(_ratio(heard, room) for room in (antennas, size * dims)),
        *(_ratio(*pair) for pair in ((dims, 2), (antennas, 16), (size, active), (link.gap, 4))),
        load,
        jnp.tanh(8 * load),  # the best design changes fast where N = B K
        _ratio(1 + power, 1e4) / 2,
        level(noise * power),
        level(1e6 * noise) / 2,
        jnp.iscomplexobj(local.h),
        link.direction == "downlink",
    ]
    return jnp.array(columns, heard.dtype)


def of_objective(local: Local) -> Float[Array, " feature"]:
    return jax.nn.one_hot(local.link.utility.fairness - 1, OF_OBJECTIVE, dtype=local.gain.dtype)


def of_rows(f: Rows, h: Array, leverage: Float[Array, " user"]) -> Float[Array, "user feature"]:
    """How much of each user the present rows let through."""
    passed = energy(f, 0)[0]
    kept = passed / (1 + energy(h, 0)[0])
    return jnp.stack([level(passed), kept, leverage, passed / (1 + passed.sum())], 1)


def of_gradient(
    f: Rows, h: Array, gradient: Rows, unit: Rows, last_unit: Rows
) -> Float[Array, "user feature"]:
    """How hard the gradient pulls on each user, which way, and whether it did so last round."""
    passed, pull = energy(f, 0)[0], energy(gradient, 0)[0]
    outward = _inner(gradient, f, 0)
    columns = [
        level(passed),
        passed / (1 + energy(h, 0)[0]),
        level(1000 * pull),
        2 * level(100 * energy(unit, 0)[0]),
        jnp.arcsinh(3 * outward) / 2,
        outward * inverse_root(passed * pull + 1e-10),
        3 * _inner(unit, last_unit, 0),
    ]
    return jax.lax.stop_gradient(jnp.stack(columns, 1))


def of_directions_count(directions: int) -> int:
    return 3 + 2 * directions


def of_directions(
    directions: Inexact[Array, "direction dim antenna"],
    lengths: Float[Array, "direction dim 1"],
    f: Rows,
    gradient: Rows,
    unit: Rows,
) -> Float[Array, "dim feature"]:
    """For each row: its strength, and each direction's length and angle to the first, dR/dW."""
    columns = [
        level(energy(f)),
        level(100 * energy(gradient)),
        len(f) / 2 * energy(unit),
        _inner(directions, directions[:1], -1).T,
        jnp.log(lengths[..., 0] + 1e-4).T / 4,
    ]
    return jax.lax.stop_gradient(jnp.concatenate(columns, 1))


def level(power: Array | float) -> Array:
    return jnp.log1p(jnp.minimum(power, 1e7)) / 4  # bounded, so no channel is far from those seen


def _count(flags: Bool[Array, "other user"], like: Array) -> Float[Array, " user"]:
    """As whole numbers, since XLA would store every flag to add them up as floats."""
    return flags.sum(0, dtype=jnp.int32).astype(like.dtype)


def _ratio(a: Array | float, b: Array | float) -> Array:
    return jnp.clip(jnp.log((a + 1e-9) / (b + 1e-9)), -12, 12) / 2


def _inner(a: Array, b: Array, axis: int) -> Array:
    return (a * b.conj()).real.sum(axis)
