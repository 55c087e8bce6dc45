"""What the learned schemes share: how their models are found, and how the paper's are trained."""

import functools
from pathlib import Path
from typing import Any, ClassVar

from cranjax.core.algorithm import PRETRAINED, Config, Learned, Stage
from cranjax.core.method import Method
from cranjax.core.options import command_line, option
from cranjax.core.problem import Drops
from cranjax.core.settings import TrainingSettings
from cranjax.errors import InputError
from cranjax.feedback.methods import losses, teacher
from cranjax.feedback.problem import Cells
from cranjax.feedback.scheme import Scheme, median_db

WIDTHS = {  # of the encoder, the decoder, and `data-driven`'s station
    "compact": ((256, 128), (256, 128), (384, 256)),
    "paper": ((1024, 512, 256), (512, 2048, 2048), (1024, 512, 512)),
}
WARM_START_BITS = 20  # fewer cannot describe enough entries finely to share a station
IMITATION_SHARE = 0.7  # of the steps


class LearnedScheme(Learned[Cells]):
    network: ClassVar[Any]
    tied: ClassVar[tuple[str, ...]] = ("feedback_bits", "antennas", "objective")  # to its weights
    fine_tuning = 0.1

    def build(self, problem: Cells) -> Method:
        model = self.trained.model
        scheme = Scheme(model.report, model.precode, getattr(model, "read", None))
        return scheme.method(problem.sizes.cells)

    def networks(self, config: Config, rngs: Any) -> Any:
        return self.network(**config["sizes"], rngs=rngs)

    def shipped(self, problem: Cells) -> Path:
        name = f"{self.name}-{problem.sizes.feedback_bits}" + "-fair" * problem.scenario.fair
        if not (PRETRAINED / "feedback" / name).is_dir():
            wanted = "".join(f" --{k}={v}" for k, v in self._ties(problem).items())
            raise InputError(
                f"no {self.name} model is shipped for{wanted}; {self._advice(problem)}"
            )
        return PRETRAINED / "feedback" / name

    def fitted(self, problem: Cells, config: Config, owner: str) -> Config:
        for name, value in self._ties(problem).items():
            if config["fits"][name] != value:
                raise InputError(
                    f"the {self.name} model in {owner} is for --{name}={config['fits'][name]}, "
                    f"but this run has {value}; {self._advice(problem)}"
                )
        return config

    def configure(
        self, problem: Cells, settings: Any, validation: list[Drops], start: Config | None
    ) -> Config:
        median = median_db(lambda function: list(map(function, validation)))
        sizes = {
            "bits": problem.sizes.feedback_bits,
            "tx": problem.sizes.antennas,
            "median_db": median,
        }
        config = {"architecture": "compact", "fits": self._ties(problem), "sizes": sizes}
        return start or self.extended(config, problem, settings)

    def extended(self, config: Config, problem: Cells, settings: Any) -> Config:
        """The configuration, with this scheme's own part."""
        raise NotImplementedError

    def _ties(self, problem: Cells) -> Config:
        known = problem.scenario.asdict() | problem.sizes._asdict()
        return {name: known[name] for name in self.tied}

    def _advice(self, problem: Cells) -> str:
        sized, out = problem.scenario.replace(**problem.sizes._asdict()), f"runs/{self.name}"
        command = command_line(
            "train", {"method": self.name, **problem.system.nearest(sized), "out": out}
        )
        return f"make one with `{command}`, and use it with --methods={self.name}:checkpoint={out}"


class NeuralTraining(TrainingSettings):
    architecture: str = option(
        "compact", "our small networks, or the paper's", choices=("compact", "paper")
    )
    warm_start: bool | None = option(
        None, "first teach the encoder a plain scalar quantiser (compact networks, from 20 bits)"
    )


class NeuralScheme(LearnedScheme):
    """The paper's encoder, under some station."""

    Training, tied = NeuralTraining, (*LearnedScheme.tied, "user_antennas")
    suits_warm_start: ClassVar[bool] = True

    def effort(self, settings: Any) -> tuple[int, int, float]:
        """The paper's is 200 epochs of 200 batches."""
        return (40_000, 1024, 1e-3) if settings.architecture == "paper" else (5000, 16, 5e-3)

    def extended(self, config: Config, problem: Cells, settings: Any) -> Config:
        (_, _, rx, tx, bits), warm = problem.sizes, settings.warm_start
        possible = bits > teacher.LEVEL_BITS + 1 and rx * tx > 1
        if warm and not possible:
            raise InputError(
                "--warm_start needs 5 or more bits and 2 or more antennas; leave it out"
            )
        if warm is None:
            suited = self.suits_warm_start and settings.architecture == "compact"
            warm = possible and suited and bits >= WARM_START_BITS and not problem.scenario.fair
        encoder, *widths = WIDTHS[settings.architecture]
        sizes = (
            config["sizes"] | {"rx": rx, "encoder": encoder} | self.station(problem, warm, *widths)
        )
        return config | {"architecture": settings.architecture, "warm_start": warm, "sizes": sizes}

    def station(self, problem: Cells, warm: bool, decoder: Any, direct: Any) -> Config:
        """Much noise makes WMMSE serve one user at first, as a coarse code needs."""
        return {"decoder": decoder, "noise_db": 14.0 if warm or problem.scenario.fair else 45.0}

    def stages(self, problem: Cells, settings: Any, config: Config, fresh: bool) -> list[Stage]:
        (deployed,), warm = super().stages(problem, settings, config, fresh), config["warm_start"]
        loss = functools.partial(
            losses.end_to_end, vib_weight=getattr(settings, "vib_weight", None), warm=warm
        )
        last = deployed._replace(name="end to end", loss=loss)
        steps = round(IMITATION_SHARE * deployed.steps)
        if not (warm and fresh):
            return [last]
        first = Stage(
            "imitation", steps, 2 * last.learning_rate, losses.imitation, losses.agreement
        )
        return [
            first,
            last._replace(steps=last.steps - steps, learning_rate=last.learning_rate / 5),
        ]
