"""`evaluate`: compares methods on the same draws."""

import dataclasses
import functools
import importlib.metadata
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from cranjax.core import programs
from cranjax.core.algorithm import Algorithm
from cranjax.core.entries import Entry, Methods, check_labels
from cranjax.core.loading import blaming, load
from cranjax.core.options import choose, command_line, refuse_others
from cranjax.core.problem import Problem
from cranjax.core.source import Channels, Stream
from cranjax.core.system import Scenario
from cranjax.errors import InputError
from cranjax.evaluation.chunks import ValidationDraws, chunk_size, chunks
from cranjax.evaluation.declared import declared_designs
from cranjax.evaluation.results import FORMAT_VERSION, Results, difference_figures
from cranjax.evaluation.tally import Tally
from cranjax.files.admission import open_problem
from cranjax.numerics.lapack import single_threaded_blas
from cranjax.numerics.precision import precision
from cranjax.requests import Request

Watcher = Callable[[int, int], None]


def evaluate(
    scenario: Scenario | str,
    methods: Methods | None = None,
    *,
    channels: Any = None,
    designs: Any = None,
    watch: Watcher | None = None,
    **settings: Any,
) -> Results:
    """Runs each method on the same draws, and scores its designs on the true channels.

    Args:
        scenario: A scenario, or its name.
        methods: The text of `--methods`, a list of entries and your own methods, or a dict of
            them by label.
        channels: A file, an array or a `Channels` pair to use instead of the scenario's draws.
        designs: A file or a dict of designs made elsewhere, to score beside the methods.
        watch: Called now and then with the work done and the total.
        **settings: Any other flag of `cranjax evaluate`, such as `draws=1000` or `bits=8`.
    """
    methods = [] if methods is None and designs is not None else methods
    return Comparison(
        Request(scenario, methods, settings, channels is not None), channels, designs
    ).run(watch)


def ready(entry: Entry, options: dict[str, Any], problem: Problem) -> Algorithm:
    """An entry's method with its weights, and those of the common `options` that it reads."""
    method = load(entry, problem.system, problem)
    scenario = problem.scenario
    changes = scenario.parse({k: v for k, v in entry.settings.items() if k in scenario.per_entry})
    refuse_others(entry.settings.keys() - changes, type(method), where=f"the method {entry.label}")
    with blaming(entry):
        changes |= method.requires(problem.changed(changes))
        problem = problem.changed(changes)
        problem.scenario.check(problem.shape, f"the network of {entry.label}")
        method = dataclasses.replace(method, changes=changes)
        method = method.replace(**method.parse(options | entry.settings)).resolved(problem)
        if (learned := method.learned()) and not method.trained:
            from cranjax.training.checkpoints import load_for  # Orbax is slow to import

            method = method.holding(*load_for(learned, problem, learned.checkpoint))
    return method


class Comparison:
    """Making one checks every input. The long work, tuning included, is all in `run`."""

    def __init__(self, request: Request, channels: Any, designs: Any = None) -> None:
        self.problem, self.file = problem, file = open_problem(channels, request)
        self.seed, self.inputs = request.draws.seed, (file and file.store.given, designs)
        self.draws = request.draws.draws or (
            file.draws if file and file.pool is None else problem.scenario.default_draws
        )
        if file and self.draws > file.draws:
            raise InputError(
                f"--draws={self.draws}, but {file.name} has {file.draws}; use that many or fewer"
            )
        self.methods = [
            (entry, ready(entry, request.options, problem)) for entry in request.entries
        ]
        read = [type(method) for _, method in self.methods]
        refuse_others(request.options, *request.kinds, *read)
        for entry, method in self.methods:
            if not entry.is_built_in and type(method).tuned is Algorithm.tuned:
                with blaming(entry):  # a user's faults show before the long work
                    jax.eval_shape(method.run, problem.blank())
        found = (
            {}
            if designs is None
            else declared_designs(designs, request.draws.declared_entries, problem, self.draws)
        )
        for name, declared in found.items():
            label = name
            while label in {entry.label for entry, _ in self.methods} | found.keys() - {name}:
                label = f"my-{label}"
            self.methods.append((Entry(label, "declared", {}), declared))
        check_labels([entry.label for entry, _ in self.methods])
        if not self.methods:
            raise InputError("there is nothing to compare; name a method in --methods")
        labels, self.baseline = [entry.label for entry, _ in self.methods], request.draws.baseline
        if self.baseline:
            choose("--baseline", self.baseline, labels)
        self.size = min(chunk_size(problem.changed(m.changes), self.draws) for _, m in self.methods)
        spare = self._spare if file else None
        self.validation = ValidationDraws(problem, spare, jax.random.key(self.seed), self.size)
        flags = {
            "methods": ",".join(map(str, request.entries)),
            "channels": self.inputs[0],
            "designs": designs,
        }
        self.about = self._about(request) | {
            "unread": [
                name for name in request.options if all(name not in kind.fields() for kind in read)
            ],
            "command": command_line("evaluate", request.flags | flags | request.given),
        }

    @single_threaded_blas()
    def run(self, watch: Watcher | None = None, keep_designs: bool = True) -> Results:
        problem, size, validation, done, in_double = self.problem, self.size, self.validation, 0, 0
        tallies = [
            (entry, Tally(entry.label, method.tuned(problem, validation), problem))
            for entry, method in self.methods
        ]
        source = self.file.read if self.file else problem.source(Stream.TEST.key(self.seed))
        for chunk in chunks(problem, source, Stream.NOISE.key(self.seed), self.draws, size):
            if not done and not problem.scenario.grid:
                runs = (functools.partial(t.method.rehearse, chunk.drops) for _, t in tallies)
                precision(chunk.drops.double)(programs.rehearse)(runs)
            in_double += chunk.draws * chunk.drops.double
            openings: dict = {}
            for entry, tally in tallies:
                with blaming(entry):
                    tally.add(chunk, keep_designs, openings)
                done += chunk.draws
                if watch:
                    watch(done, self.draws * len(tallies))
        results = Results(self.about | {"float64_draws": in_double}, {}, {}, {}, self.inputs)
        for entry, tally in tallies:
            tally.enter(results, entry.name)
        for label, figures in results.methods.items() if self.baseline else ():
            figures |= difference_figures(results, label, results, self.baseline)
        return results

    def _spare(self, numbers: np.ndarray) -> Channels:
        """Blocks from the file's drops that are not scored, if there are any."""
        assert self.file
        drops, each = self.file.drops, self.file.draws_per_drop
        used = -(-self.draws // each) % drops
        return self.file.sample((used + numbers % (drops - used)) * each + numbers // drops % each)

    def _about(self, request: Request) -> dict[str, Any]:
        system, settings = request.system, request.settings
        snr = {"snr_db": round(10 * math.log10(request.scenario.snr), 2)}
        file = self.file and {
            "name": self.file.name,
            "variable": self.file.variable,
            "layout": self.file.pattern,
            "digest": self.file.survey.digest,
            "gain": "given" if self.file.gain_name else "estimated",
            "blocks_per_drop": math.prod(self.file.grid),
            "inherited": snr | {name: settings[name] for name in system.inherited},
        }
        packages = ("cranjax", "jax", "jaxlib", "numpy")
        return {
            "format_version": FORMAT_VERSION,
            "system": system.name,
            "scenario": request.flags["scenario"],
            "settings": request.settings,
            "method_settings": request.options,
            "channels": file,
            "field": self.problem.field,
            "sizes": dict(zip(system.axes, self.problem.shape, strict=True)),
            "draws": self.draws,
            "draws_per_drop": self.file.draws_per_drop if self.file else 1,
            "seed": self.seed,
            "baseline": self.baseline,
            **dict(zip(("rate_label", "rate_scale"), self.problem.measure(), strict=True)),
            "versions": {package: importlib.metadata.version(package) for package in packages},
            "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        }
