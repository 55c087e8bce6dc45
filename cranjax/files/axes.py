"""Puts a user's array into our order of axes, from an einops pattern, without copying it."""

import collections
import re

import einops
import numpy as np

from cranjax.core.options import choose
from cranjax.core.system import System
from cranjax.errors import InputError

# These lie within one drop of users. They are its grid, or else further draws of it.
WITHIN_DROP = ("realisation", "slot", "symbol", "band", "subcarrier")
CONJUGATE = "conj "  # starts the pattern of a downlink that is saved as y = H x


def named_layouts(system: System, on_grid: bool) -> dict[str, str]:
    native = "draw", *("slot", "band") * on_grid, *system.axes
    return {"native": " ".join(native), **system.layouts}


def pattern_of(layout: str, system: System, on_grid: bool) -> str:
    """The einops pattern of a named layout, or `layout` itself once it is checked."""
    named = named_layouts(system, on_grid)
    if layout in named or not re.search(r"[ (]", layout.strip()):
        return named[choose("--layout", layout, named)]
    for word in re.findall(r"[^\s()]+", layout.removeprefix(CONJUGATE)):
        choose("axis in --layout", word, ("draw", *WITHIN_DROP, *system.axes, "complex", "1"))
    return layout


def groups_of(pattern: str) -> list[str]:
    """One for each axis of the array."""
    return re.findall(r"\([^()]*\)|[^\s()]+", pattern.removeprefix(CONJUGATE))


def fits(shape: tuple[int, ...], pattern: str) -> bool:
    """MATLAB drops trailing axes of length 1 and gives everything two, so both are allowed for."""
    groups = groups_of(pattern)
    pairs = zip(groups + ["1"] * len(shape), shape + (1,) * len(groups), strict=True)
    return all({"1": 1, "complex": 2}.get(group, length) == length for group, length in pairs)


def arrange(
    array: np.ndarray, pattern: str, wanted: tuple[str, ...], owner: str, **sizes: int
) -> np.ndarray:
    """`array` with the axes `wanted`. One that is not named has length 1; repeats are merged."""
    groups = groups_of(pattern)
    described = f"{owner} has shape {list(array.shape)}, which does not fit the layout '{pattern}'"
    if not fits(array.shape, pattern):
        raise InputError(
            f"{described}; name its {array.ndim} axes with --layout, where 1 has length 1, "
            "complex has length 2, and a repeated name is merged"
        )
    parts: dict[str, list[str]] = collections.defaultdict(list)

    def numbered(name: re.Match) -> str:
        parts[name[0]].append(f"{name[0]}{len(parts[name[0]])}")
        return parts[name[0]][-1]

    source = re.sub(r"[a-z]+", numbered, pattern.removeprefix(CONJUGATE))
    target = " ".join(f"({' '.join(parts[name])})" for name in wanted)
    stacked = [name for group in groups if " " in group for name in re.findall(r"[a-z]+", group)]
    known = {f"{name}0": size for name, size in sizes.items() if name in stacked}
    shape = (array.shape + (1,) * len(groups))[: len(groups)]
    try:
        return einops.rearrange(array.reshape(shape), f"{source} -> {target}", **known)
    except einops.EinopsError as error:
        fix = "give the antennas per radio head with --antennas" if stacked else "check --layout"
        given = f" with --antennas={next(iter(known.values()))}" if known else ""
        raise InputError(f"{described}{given}; {fix}") from error


def without(pattern: str, dropped: tuple[str, ...]) -> str:
    """The pattern with some axes taken out, and its groups of one unwrapped."""
    for name in (*dropped, CONJUGATE.strip()):
        pattern = re.sub(rf"\b{name}\b", "", pattern)
    return " ".join(re.sub(r"\(\s*(\w*)\s*\)", r"\1", pattern).split())
