"""How the mixture code shares out its 2^B messages, and what each share of them describes.

A *kind* of fading is a Gaussian spectrum over the sine of the bearing, of some width, above an
uncorrelated floor. A *block* of messages is for one kind at one level, and is as large as it is
likely to be needed. It describes the first few ports alone: as many as its bits can describe finely
enough for the null that its level needs. If all users describe the same few, the station loses some
array gain and wins its nulls.

Within a block, bits go to the kind's eigenvectors by reverse water-filling. Constants were tuned on
validation draws of `nine-cell`, with 16 ports.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

LEVELS_DB = np.array(
    [-14, -7, -1, 4, 9, 13, 17, 21, 25, 29, 33, 37, 41, 45, 50, 55, 61, 67, 74, 82]
)
STAGE_BITS = 8
WORDS = 2**STAGE_BITS
HEAD_BITS = 24  # at most, which name the block, the bearing and the first stages' words
NEIGHBOURS = 4  # the bearings, and the levels, that a user searches
SHRINKAGE = 0.8  # steps shrink more slowly than the ideal error, so later ones can mend bad luck
EFFICIENCY = 0.9  # of the bits, against an ideal code's


class Policy(NamedTuple):
    """Pairs are for independent fading, and for all directional kinds."""

    null_db: tuple[float, float] = (20.0, 20.0)  # that a user at 25 dB needs
    slope: float = 0.55  # of that, with its level
    margin_db: float = 3.0  # by which that stays below its level
    least_ports: tuple[int, int] = (3, 8)
    sharing_bits: tuple[int, int] = (20, 20)  # below which all ports are described
    directional: float = 0.33  # the share of the messages
    centre_db: float = 30.0  # of the levels that get most
    spread_db: float = 5.5
    outlying: float = 0.15  # the share that all levels get alike

    @classmethod
    def suiting(cls, bits: int, users: int, has_neighbours: bool, fair: bool) -> "Policy":
        policy = cls(outlying=cls().outlying if has_neighbours else 0.8)
        if users <= 2:
            policy = policy._replace(sharing_bits=(32, 20))
        if fair:
            policy = policy._replace(centre_db=20, spread_db=7)
        return policy._replace(sharing_bits=(999, 999)) if fair or users == 1 else policy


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
    narrowest = min(0.12 / elements, 0.03)
    widths = [1, *np.geomspace(0.3, narrowest, 5), 1.5 * narrowest, 2 * narrowest]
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
    counts = _counts(sizes // np.maximum(bearings, 1), (bits - head) // STAGE_BITS)
    spent = np.maximum(np.log2(counts).cumsum(-1), 1)

    ports = _ports(correlations(widths, floors, tx, elements), spent[..., -1], bits, policy)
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
    """With few bits, there are fewer directional kinds, and fewer levels of each."""
    edges = np.convolve(np.pad(LEVELS_DB, 1, "edge"), [0.5, 0.5], "valid")
    likely = np.diff(special.expit((edges - policy.centre_db) / policy.spread_db))
    levels = (1 - policy.outlying) * likely + policy.outlying / len(likely)
    weights = np.array([2, 2, 2, 2, 2, 1, 1])
    if bits < 18:
        weights = np.array([0, 0, 1, 0, 0, 0, 0] if bits < 11 else [0, 1, 0, 2, 0, 0, 0])
    fewer = levels * (np.arange(len(levels)) % 2 if bits < 14 else 1)
    directional = np.outer(weights / weights.sum(), fewer / fewer.sum())
    return np.vstack(
        [(1 - policy.directional) * levels / levels.sum(), policy.directional * directional]
    )


def _bearings(sizes: np.ndarray, widths: np.ndarray, elements: int, dual: bool) -> np.ndarray:
    """Two widths apart if it can be. Independent fading has them only to vary its codebook."""
    affordable = np.maximum(sizes // (3 if dual else 1), np.minimum(sizes, 2 * elements))
    wanted = np.broadcast_to(np.ceil(1 / widths)[:, None], sizes.shape).astype(int)
    one_stage = -(-sizes // WORDS)
    wanted[0] = np.where(one_stage <= NEIGHBOURS, one_stage, 1)[0]
    return np.minimum(wanted, affordable)


def _counts(words: np.ndarray, whole_stages: int) -> np.ndarray:
    """Splits each block's words evenly over as few of the head's stages as hold them."""
    words, counts = np.maximum(words, 1), []
    for _ in range(max(math.ceil(math.log(words.max(), WORDS) - 1e-9), 1)):
        stages = np.maximum(np.ceil(np.log2(words) / STAGE_BITS), 1)
        counts.append(np.minimum(np.ceil(words ** (1 / stages) - 1e-9), WORDS).astype(int))
        words = words // counts[-1]
    return np.stack(counts + [np.full_like(words, WORDS)] * whole_stages, -1)


def _ports(whole: np.ndarray, spent: np.ndarray, bits: int, policy: Policy) -> np.ndarray:
    tx, pair = whole.shape[-1], (np.arange(len(whole)) > 0).astype(int)[:, None]
    sizes = np.unique(
        np.minimum([*range(2, 8), *np.outer(2 ** np.arange(6), [8, 10, 12, 14]).flat], tx)
    )
    values = _described(whole[:, None] / sizes[:, None, None], sizes[None])[0][:, None]
    error_db = 10 * np.log10(_errors(values, spent[..., None])[..., 1:].sum(-1) + 1e-12)
    null_db = np.array(policy.null_db)[pair] + policy.slope * (LEVELS_DB - 25)
    null_db = np.minimum(null_db, LEVELS_DB - policy.margin_db)
    ports = np.where(error_db <= -null_db[..., None], sizes, 1).max(-1)
    ports = np.clip(ports, np.array(policy.least_ports)[pair], tx)
    return np.where(bits < np.array(policy.sharing_bits)[pair], tx, ports)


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
