"""Each command's flags, derived from the fields of the settings that it takes."""

import dataclasses
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from absl import flags

from cranjax.core.options import Options, option
from cranjax.core.settings import DrawSettings, FileSettings, TrainingSettings, View
from cranjax.errors import InputError
from cranjax.systems import SCENARIOS, SYSTEMS


class Own(Options):
    """Flags that the commands read themselves. All others go to the library by name."""

    scenario: str = option("m32-uplink", "the network", choices=tuple(SCENARIOS))
    methods: str | None = option(
        None, "entries [LABEL=]NAME[:SETTING=VALUE], where NAME may be FILE.py:NAME"
    )
    method: str | None = option(
        None, "a learned method, or FILE.py:CLASS (the scenario's main one)"
    )
    channels: str | None = option(
        None, "your own channels: a .npy, .npz, .mat or .h5 file, or a glob of them"
    )
    designs: str | None = option(None, "a file of designs made elsewhere, to score as well")
    budget: int | None = option(None, "name the best method within this many entries", low=1)
    over: str | None = option(None, "the scenario field or method setting to vary")
    values: tuple[str, ...] | None = option(None, "its values, separated by commas")
    max_round_trips: int | None = option(None, "the most that a design may take (any)", low=0)
    timings: bool = option(False, "put the times in the LaTeX table")
    out: str | None = option(None, "where to write")
    overwrite: bool = option(False, "replace earlier results in --out")
    mat: bool = option(False, "save results and designs as MATLAB files too")
    distributed: bool = option(False, "join the other processes of a Slurm, MPI or TPU job")
    coordinator: str | None = option(None, "HOST:PORT of process 0, outside such a job")
    processes: int | None = option(None, "how many processes join --coordinator", low=1)
    process: int | None = option(None, "this process's number among them", low=0)


class Command(NamedTuple):
    usage: str
    summary: str
    own: str  # the names of its `Own` flags
    groups: str = ""  # of the other flags that it takes


_COMPARING = "Draws Files Methods Scenario"
_MANY = "distributed coordinator processes process"

COMMANDS = {
    "evaluate": Command(
        "--scenario=NAME --methods=A,B [--channels=FILE] --out=DIR",
        "Compare methods on the same draws.",
        f"scenario methods channels designs out overwrite mat timings {_MANY}",
        _COMPARING,
    ),
    "frontier": Command(
        "--scenario=NAME [--budget=ENTRIES] --out=DIR",
        "Show rate against signalling, round trips and compute for every method.",
        f"scenario budget channels out overwrite mat timings {_MANY}",
        _COMPARING,
    ),
    "sweep": Command(
        "--scenario=NAME --methods=A,B --over=SETTING --values=X,Y --out=DIR",
        "Compare methods at each value of one setting.",
        f"scenario methods over values channels out overwrite mat timings {_MANY}",
        _COMPARING,
    ),
    "plan": Command(
        "--scenario=NAME --fronthaul_gbps=X,Y [--channels=FILE] --out=DIR",
        "Find the best method, K, bits and schedule for each fronthaul capacity.",
        f"scenario methods max_round_trips channels out overwrite mat timings {_MANY}",
        _COMPARING,
    ),
    "train": Command(
        "--scenario=NAME --method=NAME [--channels=FILE] --out=DIR",
        "Train or fine-tune a learned method. The same command resumes it.",
        f"scenario method channels out {_MANY}",
        "Training Files Scenario",
    ),
    "plot": Command(
        "DIR... --out=DIR", "Merge saved runs and redraw them.", "out overwrite timings", "View"
    ),
    "inspect": Command(
        "FILE [--layout=LAYOUT]",
        "Show a file's arrays, sizes, gains and SNR.",
        "scenario",
        "Files Scenario",
    ),
    "generate": Command(
        "--scenario=NAME --draws=N --out=FILE",
        "Write a scenario's channels to a .npz or .mat file.",
        "scenario out overwrite",
        "Draws Scenario",
    ),
}


class Arguments(NamedTuple):
    own: Own
    settings: dict[str, Any]  # the other flags that were given, still as text
    paths: list[str]


def parse(name: str, words: Sequence[str]) -> Arguments:
    registry = flags.FlagValues()
    for field in {f.name: f for _, fields in _sections(name) for f in fields}.values():
        define: Any = flags.DEFINE_bool if field.type is bool else flags.DEFINE_string
        define(field.name, None, field.metadata["help"], flag_values=registry)
    try:
        lines = (
            line.removeprefix("\ufeff") for line in registry.read_flags_from_files(list(words))
        )
        # A flag file is no shell, but people quote values in it as if it were.
        unquoted = [re.sub(r"""^(--\w+=)(["'])(.*)\2$""", r"\1\3", line) for line in lines]
        paths = registry([name, *(word for word in unquoted if not word.startswith("#"))])[1:]
    except UnicodeDecodeError:
        raise InputError("the --flagfile is not UTF-8 text; save it as that") from None
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip(' ?.')}; see `cranjax {name} --help`") from None
    given = {key: value for key, value in registry.flag_values_dict().items() if value is not None}
    own = {key: given.pop(key) for key in COMMANDS[name].own.split() if key in given}
    if paths and name not in ("plot", "inspect"):
        raise InputError(f"unexpected argument '{paths[0]}'; flags are written --name=value")
    return Arguments(Own(**own), given, paths)


def overview() -> str:
    lines = [f"  {name:10}{command.summary}" for name, command in COMMANDS.items()]
    return "\n".join(
        [
            "cranjax: fronthaul compression and limited-feedback beamforming, in JAX",
            "\nUsage: cranjax COMMAND [flags] [--flagfile=FILE]\n",
            *lines,
            "\n`cranjax COMMAND --help` lists a command's flags. To start:",
            "  cranjax evaluate --scenario=m32-uplink --methods=evd,meta-gru,sketch --out=runs/a",
        ]
    )


def manual(name: str) -> str:
    lines = [f"Usage: cranjax {name} {COMMANDS[name].usage}", "", COMMANDS[name].summary]
    for title, fields in _sections(name):
        lines += ["", f"{title}:"]
        for field in fields:
            choices = field.metadata["choices"]
            text = field.metadata["help"] + (f": {' | '.join(choices)}" if choices else "")
            if field.default is not None:
                text += f" ({field.default})"
            lines += _wrapped(f"--{field.name}", text)
    if "methods" in COMMANDS[name].own:
        lines += ["", "Methods:"]
        for system in SYSTEMS.values():
            lines += _wrapped(system.name, " ".join(system.methods))
    return "\n".join(lines)


def _wrapped(term: str, text: str) -> list[str]:
    indents = {"initial_indent": f"  {term:23}", "subsequent_indent": " " * 25}
    return textwrap.wrap(text, 100, break_on_hyphens=False, **indents)  # type: ignore[arg-type]


def _sections(name: str) -> Iterator[tuple[str, Iterable[dataclasses.Field]]]:
    yield "Flags", [Own.fields()[flag] for flag in COMMANDS[name].own.split()]
    shared: dict[str, Any] = {
        "View": View,
        "Draws": DrawSettings,
        "Files": FileSettings,
        "Training": TrainingSettings,
    }
    for group in COMMANDS[name].groups.split():
        if group in shared:
            yield group, shared[group].fields().values()
        for system in SYSTEMS.values():
            kinds = (
                system.method_options(group == "Training")
                if group in ("Methods", "Training")
                else []
            )
            kinds = [*system.scenarios.values()][:1] if group == "Scenario" else kinds
            if fields := [field for kind in kinds for field in kind.fields().values()]:
                named = next(k for k, s in system.scenarios.items() if s == type(s)())
                title = f"Scenario, with {named}'s defaults" if group == "Scenario" else group
                yield f"{title} ({system.name})", fields
            if group == "Scenario":
                wider = {k: f for s in system.scenarios.values() for k, f in s.fields().items()}
                if added := [f for k, f in wider.items() if k not in kinds[0].fields()]:
                    yield "OFDM scenarios", added
