"""Puts a user's array into our order of axes, from an einops pattern, without copying it."""

import re

import einops
import numpy as np

from cranjax.core.options import choose
from cranjax.core.system import System
from cranjax.errors import InputError

# Symbols and subcarriers are further draws of the same drop of users.
DRAW_AXES = ("draw", "symbol", "subcarrier")


def pattern_of(layout: str, system: System) -> str:
    """The einops pattern of a named layout, or `layout` itself once it is checked."""
    named = {"native": " ".join(("draw", *system.axes)), **system.layouts}
    if layout in named or not re.search(r"[ (]", layout.strip()):
        return named[choose("--layout", layout, named)]
    words = re.findall(r"[^\s()]+", layout)
    for word in words:
        choose("axis in --layout", word, (*DRAW_AXES, *system.axes, "1"))
    for name in system.axes:
        if name not in words:
            raise InputError(f"--layout='{layout}' lacks the axis {name}; name each axis once")
    return layout


def arrange(
    array: np.ndarray, pattern: str, wanted: tuple[str, ...], owner: str, **sizes: int
) -> np.ndarray:
    """`array` with the axes `wanted`. Those that `pattern` does not name have length 1.

    MATLAB drops trailing axes of length 1 and gives everything two, so both are undone here.
    """
    groups = re.findall(r"\([^()]*\)|[^\s()]+", pattern)
    shape = array.shape + (1,) * (len(groups) - array.ndim)
    described = f"{owner} has shape {list(array.shape)}, which does not fit the layout '{pattern}'"
    if any(length != 1 for length in shape[len(groups) :]):
        raise InputError(f"{described}; name its {array.ndim} axes with --layout")
    if any(group == "1" and length != 1 for group, length in zip(groups, shape, strict=False)):
        raise InputError(
            f"{described}, where 1 marks an axis of length 1, such as a user's antennas; "
            "keep one antenna per user, or name the axes with --layout"
        )
    names = re.findall(r"[a-z_]+", pattern)
    stacked = [name for group in groups if " " in group for name in re.findall(r"[a-z_]+", group)]
    sizes = {name: size for name, size in sizes.items() if name in stacked}
    target = " ".join(name if name in names else "1" for name in wanted)
    try:
        return einops.rearrange(
            array.reshape(shape[: len(groups)]), f"{pattern} -> {target}", **sizes
        )
    except einops.EinopsError as error:
        fix = "give the antennas per radio head with --antennas" if stacked else "check --layout"
        given = f" with --antennas={next(iter(sizes.values()))}" if sizes else ""
        raise InputError(f"{described}{given}; {fix}") from error


def without(pattern: str, dropped: tuple[str, ...]) -> str:
    """The pattern with some axes taken out, and its groups of one unwrapped."""
    for name in dropped:
        pattern = re.sub(rf"\b{name}\b", "", pattern)
    return " ".join(re.sub(r"\(\s*(\w*)\s*\)", r"\1", pattern).split())
