"""Decides which variable is the channel and how its axes lie, and stops where that is in doubt."""

import math
import re
from collections.abc import Iterator

import numpy as np

from cranjax.core.settings import FileSettings
from cranjax.core.system import System
from cranjax.errors import AmbiguousFile, InputError
from cranjax.files.arrays import NESTED, Store, Variable, Variables, describe
from cranjax.files.axes import CONJUGATE, fits, groups_of, named_layouts

_HALF = re.compile(r"real|imag(inary)?|(?<![a-z])(re|im|[riq])(?![a-z])|(re|im|[riq])$|[\W_]")
DISTINCT = 3  # times chance, by which two slices' levels must differ along an axis to be no pair


def channel_name(store: Store, settings: FileSettings, pattern: str) -> str:
    """`h` or `H`, or else the one array that can be meant."""
    if settings.variable:
        return settings.variable
    for name in ("h", "H"):  # which may be a height, a title or a struct instead
        found = store.get(name)
        if found and (math.prod(found.shape) > 1 if found.load else _is_skipped(found)):
            return name
    taken = settings.gain, settings.gain_db, settings.estimate
    arrays = {
        name: variable
        for name, variable in store.variables().items()
        if name not in taken and _last(name) != "gain"
        if variable.kind == NESTED or (variable.load and math.prod(variable.shape) > 1)
    }
    arrays = arrays or {
        k: v for k, v in store.variables().items() if v.load and len(store.roots) == 1
    }
    if not arrays:
        raise InputError(
            f"{store.name} has no array of numbers, only {describe(store.variables())}"
        )
    for narrowed in (arrays, [name for name in arrays if _last(name) in ("h", "channel")]):
        if len(narrowed) == 1:
            return next(iter(narrowed))
    largest = max(arrays, key=lambda name: math.prod(arrays[name].shape))
    refuse_half(store, largest, arrays)
    axes = len(groups_of(pattern))
    if [name for name, v in arrays.items() if len(v.shape) == axes or not v.load] == [largest]:
        return largest
    raise InputError(
        f"{store.name} has several arrays; choose with --variable from {describe(arrays)}"
    )


def _is_skipped(variable: Variable) -> bool:
    """Whether it may hold numbers that cannot be read."""
    return variable.kind.startswith((NESTED, "unreadable", "Python", "sparse"))


def refuse_half(store: Store, name: str, others: Variables | None = None) -> None:
    """Stops if this real variable has a sibling that is named like its other half."""
    stem = lambda name: _HALF.sub("", name.lower())  # noqa: E731
    others = others or store.variables(lambda root: stem(name).startswith(stem(root)))
    shape = others[name].shape
    pair = [k for k, v in others.items() if stem(k) == stem(name) and v.shape == shape and v.load]
    if len({half.lower() for half in pair}) != 2 or any(
        np.iscomplexobj(store.opener(k)()) for k in pair
    ):
        return
    pair.sort(key=lambda half: (bool(re.search("im|q$", _last(half))), half.lower().endswith("i")))
    raise AmbiguousFile(
        f"{pair[0]} and {pair[1]} in {store.name} look like the halves of one channel",
        {"to join them": {"variable": "+".join(pair)}},
    )


def refuse_impulse_response(store: Store, name: str, shape: tuple[int, ...], pattern: str) -> None:
    """Sionna's has paths and times where a frequency response has symbols and subcarriers."""
    beside = (store.get(re.sub(r"[^.]*$", tau, name, count=1)) for tau in ("tau", "delays"))
    with_delays = any(tau and tau.shape[-1:] == shape[-2:-1] for tau in beside)
    if re.search(r"symbol subcarrier$", pattern) and (with_delays or _last(name) == "a"):
        raise InputError(
            f"{name} in {store.name} is an impulse response, whose paths have the delays tau; save "
            "the frequency response instead, from Sionna's cir_to_ofdm_channel or paths.cfr"
        )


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
                raise AmbiguousFile(
                    f"{owner} is real, and its axis of length 2 may hold real and imaginary parts",
                    {
                        "if it is one draw's": {
                            "layout": _with_complex(pattern.removeprefix("draw "), axis)
                        },
                        "if the channel is real": {"layout": pattern},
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
        likely = (
            pairs
            | {p: p for p in halved if p not in pairs.values()}
            | ({} if is_sionna else likely)
        )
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
    gaps = np.ma.log(abs(np.float64(a[:64]))) - np.ma.log(abs(np.float64(b[:64])))
    spreads = (gaps.mean(axis).var() * length for axis, length in enumerate(gaps.shape))
    return any(spread > DISTINCT * gaps.var() for spread in spreads)


def _last(name: str) -> str:
    return name.rpartition(".")[2].lower()
