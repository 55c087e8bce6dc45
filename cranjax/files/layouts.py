"""Holds a named layout to an array's shape, and offers the likely ones where it does not fit."""

import re
from collections.abc import Iterator

import numpy as np

from cranjax.core.system import System
from cranjax.errors import AmbiguousFile
from cranjax.files.axes import CONJUGATE, fits, groups_of, named_layouts

DISTINCT = 3  # times chance, by which two slices' levels must differ along an axis to be no pair


def settled_pattern(
    array: np.ndarray, owner: str, layout: str, pattern: str, system: System, is_real: bool
) -> str:
    """The pattern to read with. A user's own is believed, but a named one must fit exactly.

    `is_real` says that the channel is known to be real, and not the halves of a complex one.
    """
    named, shape = named_layouts(system, "band" in pattern), array.shape
    if layout not in named:
        return pattern
    in_halves, groups = not (is_real or np.iscomplexobj(array)), groups_of(pattern)
    if "symbol" in groups and in_halves:  # Sionna's are complex, and its ray tracer gives pairs
        if "draw" not in groups and _fits_exactly(shape, paired := _with_complex(pattern, 0)):
            return paired
    elif fits(shape, pattern) and (
        len(shape) >= len(groups) or groups[len(shape) :] == ["1", "symbol", "subcarrier"]
    ):
        for axis in (0, -1) if in_halves else ():
            if shape[axis] == 2 and not _are_distinct(*np.moveaxis(array, axis, 0)):
                halved = _with_complex(pattern.removeprefix("draw "), axis)
                raise AmbiguousFile(
                    f"{owner} is real, and its axis of length 2 may hold real and imaginary parts",
                    {
                        "for one complex draw": {"layout": halved},
                        "if it is real": {"layout": pattern},
                    },
                )
        return pattern
    readings = dict(_readings(shape, layout, named, in_halves))
    raise AmbiguousFile(
        f"{owner} is {'complex' if np.iscomplexobj(array) else 'real'} with shape {list(shape)}, "
        f"but --layout={layout} is '{pattern}'; name its {len(shape)} axes with --layout",
        {condition: {"layout": flag} for condition, flag in readings.items()},
    )


def _readings(
    shape: tuple[int, ...], layout: str, named: dict[str, str], in_halves: bool
) -> Iterator[tuple[str, str]]:
    """The likely layouts of this shape, each after the condition under which it is right."""
    likely, is_sionna = dict(named), "symbol" in named[layout]
    if "rrh" in named["native"]:
        plain = ("rrh antenna user", "antenna user draw", "draw antenna user", "antenna user")
        likely |= {pattern: pattern for pattern in plain}
    if is_sionna:
        likely = {name: pattern for name, pattern in named.items() if "symbol" in pattern}
    if in_halves:
        pairs = {k: _with_complex(p, 0) for k, p in likely.items() if k.startswith("sionna-rt")}
        halved = (_with_complex(p, axis) for p in likely.values() for axis in (0, -1))
        whole = {} if is_sionna else likely
        likely = pairs | {p: p for p in halved if p not in pairs.values()} | whole
    if not any(_fits_exactly(shape, pattern) for pattern in likely.values()):
        streams = (pattern.replace("user 1", "user user") for pattern in likely.values())
        likely = {pattern: pattern for pattern in streams}  # each user's antenna is a stream
    for flag, pattern in likely.items():
        if _fits_exactly(shape, pattern):
            sizes = (f"{g} {n}" for g, n in zip(groups_of(pattern), shape, strict=True) if g != "1")
            link = "a downlink with " if pattern.startswith(CONJUGATE) else ""
            yield f"for {link}{', '.join(sizes)}", flag


def _fits_exactly(shape: tuple[int, ...], pattern: str) -> bool:
    return len(groups_of(pattern)) == len(shape) and fits(shape, pattern)


def _with_complex(pattern: str, axis: int) -> str:
    return f"{pattern} complex" if axis else re.sub(r"^(conj )?", r"\1complex ", pattern, count=1)


def _are_distinct(a: np.ndarray, b: np.ndarray) -> bool:
    """Two draws or users differ in path loss, where a channel's halves differ only in fading."""
    if min(a[:64].min(), b[:64].min()) >= 0:  # halves have both signs
        return True
    gaps = np.ma.log(abs(np.float64(a[:64]))) - np.ma.log(abs(np.float64(b[:64])))
    spreads = (gaps.mean(axis).var() * length for axis, length in enumerate(gaps.shape))
    return any(spread > DISTINCT * gaps.var() for spread in spreads)
