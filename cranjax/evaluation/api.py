"""`evaluate`: compares methods on the same draws."""

import functools
import importlib.metadata
from collections.abc import Callable
from typing import Any

import jax

from cranjax.channels.admission import open_channels
from cranjax.channels.files import ChannelFile, Offered
from cranjax.channels.source import Simulated, Source, Stream
from cranjax.core.host import single_threaded_blas
from cranjax.evaluation.chunks import Refaded, chunk_size, chunks, precision
from cranjax.evaluation.declared import Designs, declared_designs
from cranjax.evaluation.results import FORMAT_VERSION, Results
from cranjax.evaluation.system import Chunk, Context, draw_shape, system_of
from cranjax.evaluation.tally import Tally
from cranjax.settings.commands import command_line, entry_text, nearest_scenario
from cranjax.settings.entries import Methods
from cranjax.settings.options import InputError
from cranjax.settings.requests import EvaluationRequest
from cranjax.settings.runs import DEFAULT_DRAWS

VALIDATION_DRAWS = 32
VALIDATION_CHUNKS = 4  # at most, which matters only for large networks

Watcher = Callable[[int, int], None]


def evaluate(
    scenario: Any,
    methods: Methods | None = None,
    *,
    channels: Any = None,
    designs: Designs | None = None,
    watch: Watcher | None = None,
    **settings: Any,
) -> Results:
    """Runs each method on the same draws, and scores its designs on the true channels.

    Args:
        scenario: A scenario, or its name.
        methods: The text of `--methods`, a list of entries and your own functions, or a dict of
            them by label.
        channels: A file, an array or a `Channels` pair to use instead of the scenario's draws.
        designs: A file or a dict of designs made elsewhere, to score beside the methods.
        watch: Called now and then with the work done and the total.
        **settings: Any other flag of `cranjax evaluate`, such as `draws=1000` or `bits=8`.
    """
    return Comparison(scenario, methods, channels, designs, settings).run(watch)


class Comparison:
    """Making one checks every input. The long work is all in `run`."""

    def __init__(
        self,
        scenario: Any,
        methods: Methods | None,
        channels: Any,
        designs: Designs | None,
        settings: dict[str, Any],
    ) -> None:
        methods = [] if methods is None and designs is not None else methods
        request = EvaluationRequest.of(scenario, methods, settings, channels is not None)
        offered = Offered.of(channels)
        self.scenario, self.file = open_channels(offered, request)
        self.system, self.seed = system_of(self.scenario), request.draws.seed
        self.draws = count_draws(request.draws.draws, self.file)
        self.source: Source = self.file or self._simulated(Stream.TEST)
        shape = self.file.shape if self.file else draw_shape(self.scenario)
        self.context = Context(self.scenario, shape, self._on_validation)
        self.runners = {
            entry.label: (entry.name, self.system.build(entry, self.context))
            for entry in request.entries
        }
        if designs is not None:
            entries = request.draws.declared_entries
            found = declared_designs(designs, entries, self.system, self.context, self.draws)
            for label, runner in found.items():
                taken = label in self.runners
                while taken:
                    label = f"my-{label}"
                    taken = label in self.runners or label in found
                self.runners[label] = ("declared", runner)
        if not self.runners:
            raise InputError("there is nothing to compare; name a method in --methods")
        self.size = chunk_size(self.system.entries_per_draw(self.context), self.draws)
        name, changes = nearest_scenario(scenario)
        listed = ",".join(entry_text(entry, request.common) for entry in request.entries)
        given = offered and offered.given
        flags = {"scenario": name, "methods": listed, "channels": given, "designs": designs}
        command = command_line("evaluate", flags | changes | settings)
        self.about = self._about(name, request) | {"command": command}

    @single_threaded_blas()
    def run(self, watch: Watcher | None = None) -> Results:
        tallies = [Tally(label, name, runner) for label, (name, runner) in self.runners.items()]
        key, done, in_double = Stream.NOISE.key(self.seed), 0, 0
        for chunk in chunks(self.system, self.scenario, self.source, key, self.draws, self.size):
            in_double += chunk.draws * chunk.double
            for tally in tallies:
                with precision(chunk.double):
                    tally.add(tally.runner.run(chunk, tally.stopwatch), chunk)
                done += chunk.draws
                if watch:
                    watch(done, self.draws * len(tallies))
        results = Results(self.about | {"float64_draws": in_double}, {}, {}, {})
        for tally in tallies:
            tally.enter(results, self.system, self.context)
        return results

    def _simulated(self, stream: Stream) -> Simulated:
        return Simulated(self.system.sample, self.scenario, stream.key(self.seed))

    def _on_validation(self, function: Callable[[Any], Any]) -> list[Any]:
        def on(chunk: Chunk) -> Any:
            with precision(chunk.double):
                return function(chunk.prepared)

        return [on(chunk) for chunk in self._validation]

    @functools.cached_property
    def _validation(self) -> list[Chunk]:
        """In the test chunks' size, so that they need no code of their own."""
        key = Stream.VALIDATION.key(self.seed)
        source: Source = self._simulated(Stream.VALIDATION)
        if self.file:
            source = Refaded(self.file, key, self.file.antenna_axes)
        draws = self.size * min(-(-VALIDATION_DRAWS // self.size), VALIDATION_CHUNKS)
        draws *= self.system.validation_multiple
        noise = jax.random.fold_in(key, 2**32 - 1)
        return list(chunks(self.system, self.scenario, source, noise, draws, self.size))

    def _about(self, name: str, request: EvaluationRequest) -> dict[str, Any]:
        file = self.file and {
            "name": self.file.name,
            "variable": self.file.variable,
            "layout": self.file.pattern,
            "digest": self.file.survey.digest,
            "gain": "estimated" if self.file.gain_is_estimated else "given",
            "inherited": self.scenario.inherited,
        }
        packages = ("cranjax", "jax", "jaxlib", "numpy")
        return {
            "format_version": FORMAT_VERSION,
            "system": self.scenario.system,
            "scenario": name,
            "settings": self.scenario.asdict(),
            "method_settings": request.common.asdict(),
            "channels": file,
            "sizes": dict(zip(self.scenario.axes.names, self.context.shape, strict=True)),
            "draws": self.draws,
            "draws_per_drop": self.source.draws_per_drop,
            "seed": self.seed,
            "rate_label": self.system.rate_label,
            "rate_scale": self.system.rate_scale(self.context),
            "versions": {package: importlib.metadata.version(package) for package in packages},
            "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        }


def count_draws(asked: int | None, file: ChannelFile | None) -> int:
    if file and asked and asked > file.draws:
        raise InputError(
            f"--draws={asked}, but {file.name} has {file.draws}; use that many or fewer"
        )
    return asked or (file.draws if file else DEFAULT_DRAWS)
