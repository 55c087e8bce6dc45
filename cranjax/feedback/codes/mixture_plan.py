"""How the mixture code shares out its 2^B messages, and what each share of them describes.

A *kind* of fading is a Gaussian spectrum over the sine of the bearing, of some width, above an
uncorrelated floor. A *block* of messages is for one kind at one level, and is as large as it is
likely to be needed. For independent fading it describes the first few ports alone: as many as its
bits can describe finely enough for the null that its level needs. If all users describe the same
few, the station loses some array gain and wins its nulls.

Within a block, bits go to the kind's eigenvectors by reverse water-filling. Constants were tuned on
validation draws of `nine-cell`, with 16 ports.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

LEVELS_DB = np.array([-48, -38, -29, -21, -14, -7, -1, 4, *range(9, 46, 4), 50, 55, 61, 67, 74, 82])
USUAL_MEDIAN_DB, USUAL_KINDS = 20, (0.4, 0.1, 0.2, 0.15, 0.1, 0.05, 0.0, 0.0)
SHARING_BITS, SHARING_DB = 20, 16  # below these, nulls are not worth array gain; for 4 users
WIDE_SHARE = 0.55  # of the two widest kinds, from which a few ports serve better than a subspace
LEAST_MESSAGES = 400  # below which a kind is left out
STAGE_BITS = 8
WORDS = 2**STAGE_BITS
HEAD_BITS = 24  # at most, which name the block, the bearing and the first stages' words
NEIGHBOURS = 4  # the bearings, and the levels, that a user searches
SHRINKAGE = 0.85  # steps shrink more slowly than the ideal error, so later ones can mend bad luck
EFFICIENCY = 0.9  # of the bits, against an ideal code's


class Policy(NamedTuple):
    """The numbers that shape a plan."""

    null_db: float = 18.5  # that a user at 25 dB needs
    slope: float = 0.55  # of that, with its level
    few_ports: bool = True  # whether independent fading is described on the first few
    kinds: tuple[float, ...] = USUAL_KINDS  # how often each is met
    rare: float = 0.004  # the least share of a kind
    centre_db: float = 28.0  # of the levels that get most
    spread_db: float = 5.0
    outlying: float = 0.05  # the share that all levels get alike

    @classmethod
    def suiting(
        cls,
        bits: int,
        users: int,
        median_db: float,
        kinds: tuple,
        fair: bool,
        few_ports: bool | None = None,
    ) -> "Policy":
        """`median_db` is the users' median SINR if served alone."""
        centre = 10 * round(median_db / 10) + (0 if fair else 2 + 3 * math.log2(users))
        strong = median_db + 5 * math.log2(users / 4) >= SHARING_DB
        if few_ports is None:
            few_ports = bits >= SHARING_BITS and strong and users > 1 and not fair
        policy = cls(few_ports=few_ports, kinds=kinds, centre_db=centre, spread_db=5 + 2 * fair)
        if few_ports and sum(kinds[:2]) >= WIDE_SHARE * sum(kinds):  # all must describe the same
            return policy._replace(kinds=(1.0,) + (0.0,) * (len(kinds) - 1), rare=0)
        return policy


class Plan(NamedTuple):
    """Arrays over [kind, level], for a bearing of 0."""

    first: Any  # the block's first head; head 0 is for a user who hears nothing
    bearings: Any  # evenly spaced; 0 for a block with no messages
    counts: Any  # [..., stage]: the words that it uses
    ports: Any
    cos2: Any  # expected
    profiles: Any  # [..., stage, tx]
    basis: Any  # [..., tx, tx]: eigenvectors on the described ports, as columns
    lift: Any  # [..., tx, tx]: from their coefficients to the expected channel on all ports
    covariance: Any  # [..., tx, tx]: of what that misses


def head_bits(bits: int) -> int:
    """The others are whole stages."""
    return bits - STAGE_BITS * max(-(-(bits - HEAD_BITS) // STAGE_BITS), 0)


def kinds(elements: int) -> tuple[np.ndarray, np.ndarray]:
    """Widths and floors. The first is independent fading, and the last two are like Rician."""
    narrow = min(0.08 / elements, 0.01), 0.2 / elements, 0.25 / elements
    widths = [1, 0.35, 0.145, 0.07, 0.025, *narrow]
    return np.array(widths), np.array([1, 3e-3, 1e-3, 3e-4, 1e-4, 1e-4, 0.01, 0.1])


def correlations(widths: np.ndarray, floors: np.ndarray, tx: int, elements: int) -> np.ndarray:
    half, place = np.divmod(np.arange(tx), elements)
    spread = np.exp(-0.5 * (np.pi * widths[..., None, None] * (place[:, None] - place)) ** 2)
    floors = floors[..., None, None]
    tilt = 1 - 1e-4 * np.arange(tx) / tx  # parts equal eigenvalues, so that both ends agree
    whole = (1 - floors) * spread * (half[:, None] == half) + floors * np.eye(tx)
    return whole * np.outer(tilt, tilt)


def plan(bits: int, tx: int, elements: int, policy: Policy) -> Plan:
    (widths, floors), head = kinds(elements), head_bits(bits)
    ends = 1 + np.round(np.cumsum(_shares(bits, policy)) * (2**head - 1)).astype(int)
    sizes = np.diff(ends, prepend=1).reshape(len(widths), -1)
    bearings = _bearings(sizes, widths, elements, tx > elements)
    counts = _counts(sizes // np.maximum(bearings, 1), head, bits)
    spent = np.maximum(np.log2(counts).cumsum(-1), 1)

    ports = np.full(sizes.shape, tx)
    ports[0] = _ports(spent[0, :, -1], tx, policy) if policy.few_ports else tx
    blurred = np.hypot(widths[:, None], 2 / np.maximum(bearings, 1) / 12**0.5)
    whole = correlations(blurred, floors[:, None], tx, elements) / ports[..., None, None]
    values, basis = _described(whole, ports)
    lift = whole @ basis / np.where(values > 0, values, np.inf)[..., None, :]

    left = [values, *(_errors(values, SHRINKAGE * b) for b in np.moveaxis(spent, -1, 0))]
    profiles = np.sqrt(-np.diff(np.stack(left, -2), axis=-2).clip(None, 0))
    errors = _errors(values, EFFICIENCY * spent[..., -1])
    cos2 = 1 - errors[..., 1:].sum(-1)
    covariance = (whole - lift * (values - errors)[..., None, :] @ lift.mT) / cos2[..., None, None]
    first = ends.reshape(sizes.shape) - sizes
    whole_numbers = (np.int32(x) for x in (first, bearings, counts, ports))
    return Plan(*whole_numbers, *map(np.float32, (cos2, profiles, basis, lift, covariance)))


def _shares(bits: int, policy: Policy) -> np.ndarray:
    """With few bits, there are fewer kinds, and fewer levels of the directional ones."""
    edges = np.convolve(np.pad(LEVELS_DB, 1, "edge"), [0.5, 0.5], "valid")
    likely = np.diff(special.expit((edges - policy.centre_db) / policy.spread_db))
    levels = (1 - policy.outlying) * likely + policy.outlying / len(likely)
    kinds = np.maximum(np.divide(policy.kinds, sum(policy.kinds)), policy.rare)
    kinds *= kinds >= min(LEAST_MESSAGES / 2**bits, kinds.max())
    fewer = levels * (np.arange(len(levels)) % 2 if bits < 14 else 1)
    shares = np.vstack([levels, *[fewer] * (len(kinds) - 1)])
    return shares * (kinds / kinds.sum() / shares.sum(1))[:, None]


def _bearings(sizes: np.ndarray, widths: np.ndarray, elements: int, dual: bool) -> np.ndarray:
    """Under a width apart if it can be. Independent fading has them only to vary its codebook."""
    affordable = np.maximum(sizes // (3 if dual else 1), np.minimum(sizes, 2 * elements))
    wanted = np.broadcast_to(np.ceil(2.3 / widths)[:, None], sizes.shape).astype(int)
    one_stage = -(-sizes // WORDS)
    wanted[0] = np.where(one_stage <= NEIGHBOURS, one_stage, 1)[0]
    return np.minimum(wanted, affordable)


def _counts(words: np.ndarray, head: int, bits: int) -> np.ndarray:
    """Splits each block's words evenly over as few of the head's stages as hold them."""
    words, counts = np.maximum(words, 1), []
    for _ in range(math.ceil(head / STAGE_BITS)):
        stages = np.maximum(np.ceil(np.log2(words) / STAGE_BITS), 1)
        counts.append(np.minimum(np.ceil(words ** (1 / stages) - 1e-9), WORDS).astype(int))
        words = words // counts[-1]
    return np.stack(counts + [np.full_like(words, WORDS)] * ((bits - head) // STAGE_BITS), -1)


def _ports(spent: np.ndarray, tx: int, policy: Policy) -> np.ndarray:
    """For each level of independent fading. Each bit per port deepens a null by 3 dB."""
    sizes = np.arange(1, tx + 1)
    error_db = 10 * np.log10((sizes - 1) / sizes + 1e-12) - 3.01 * spent[:, None] / (
        sizes - 1 + 1e-9
    )
    null_db = np.minimum(policy.null_db + policy.slope * (LEVELS_DB - 25), LEVELS_DB)
    return np.where(error_db <= -null_db[:, None], sizes, min(2, tx)).max(1).clip(min(2, tx))


def _described(whole: np.ndarray, ports: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, largest first, and eigenvectors on the first `ports`. The others are zero."""
    tx = whole.shape[-1]
    kept = np.arange(tx) < ports[..., None]
    values, vectors = np.linalg.eigh(whole * kept[..., None] * kept[..., None, :])
    values, vectors = values[..., ::-1] * kept, vectors[..., ::-1] * kept[..., None, :]
    signs = np.sign(np.sqrt(2 + np.arange(tx)) ** -7 @ vectors)  # which libraries choose freely
    return values, vectors * signs[..., None, :]


def _errors(values: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """By reverse water-filling. The strongest dimension is free, as scale and phase are."""
    logs = np.log2(np.maximum(values[..., 1:], 1e-300))
    water = (logs.cumsum(-1) - bits[..., None]) / np.arange(1, values.shape[-1])
    return np.minimum(values, 2 ** water.max(-1, keepdims=True, initial=-24.0))
