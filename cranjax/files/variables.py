"""Decides which variable is the channel, and stops where that is in doubt."""

import math
import re

import numpy as np

from cranjax.core.settings import FileSettings
from cranjax.errors import AmbiguousFile, InputError
from cranjax.files.arrays import NESTED, Store, Variable, Variables, describe
from cranjax.files.axes import groups_of

_HALF = re.compile(r"real|imag(inary)?|(?<![a-z])(re|im|[riq])(?![a-z])|(re|im|[riq])$|[\W_]")


def channel_name(store: Store, settings: FileSettings, pattern: str) -> str:
    """`h` or `H`, or else the one array that can be meant."""
    if settings.variable:
        return settings.variable
    for name in ("h", "H"):  # which may be a height, a title or a struct instead
        found = store.get(name)
        if found and (math.prod(found.shape) > 1 if found.load else _is_skipped(found)):
            return name
    everything, taken = store.variables(), (settings.gain, settings.gain_db, settings.estimate)
    arrays = {
        name: variable
        for name, variable in everything.items()
        if name not in taken and _last(name) != "gain"
        if variable.kind == NESTED or (variable.load and math.prod(variable.shape) > 1)
    }
    if len(everything) == 1 and not arrays:
        return next(iter(everything))
    if not arrays:
        raise InputError(f"{store.name} has no array of numbers, only {describe(everything)}")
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
    if len(set(map(str.lower, pair))) != 2 or any(np.iscomplexobj(store.opener(k)()) for k in pair):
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


def _last(name: str) -> str:
    return name.rpartition(".")[2].lower()
