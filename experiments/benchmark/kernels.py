"""cranjax against batched PyTorch, in float32 on the same threads. Each line is from one run."""

import functools
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch
from flax import nnx

import cranjax as cj
from cranjax.cli.runtime import keep_memory
from cranjax.core.mlp import MLP
from cranjax.fronthaul.networks.paper import HIDDEN_WIDTHS
from cranjax.requests import Request
from cranjax.training.api import prepare
from cranjax.training.loop import Stepper
from experiments.benchmark import torch_baseline

CASES = list(itertools.product(("uplink", "downlink"), ("real", "complex")))
LONG = {"rrhs": 100, "antennas": 4, "placement": "random", "users": 40, "cluster_size": 30}


def seconds(
    *functions: Callable[[], Any], turns: int = 3, turn_seconds: float = 0.25
) -> list[float]:
    """Each function's median time. They take turns, so that drift touches all alike."""
    times: list[list[float]] = [[] for _ in functions]
    for _, (function, kept) in itertools.product(range(turns), zip(functions, times, strict=True)):
        time.sleep(0.2)  # the other's threads spin for a while before they sleep
        jax.block_until_ready(function())  # compiles, and warms the caches
        turn_began = time.perf_counter()
        while (began := time.perf_counter()) - turn_began < turn_seconds:
            jax.block_until_ready(function())
            kept.append(time.perf_counter() - began)
    return [statistics.median(kept) for kept in times]


def inputs(scenario: Any, draws: int) -> tuple[jax.Array, ...]:
    h, gain = cj.sample_channels(jax.random.key(draws), scenario, draws)
    f = cj.effective_channel(cj.evd(h, scenario.dims), h)
    return h, gain, f, cj.user_centric_clusters(gain, scenario.cluster_size)


def tensor(array: jax.Array) -> torch.Tensor:
    return torch.tensor(np.asarray(array), dtype=torch.int64 if array.dtype.kind == "i" else None)


def gradients(scenario: Any, draws: int) -> list[Callable]:
    """Our rate and gradient and PyTorch's on the same draws, checked against each other.

    Where clusters have more rows than there are users, PyTorch has a second form.
    """
    _, _, f, clusters = inputs(scenario, draws)
    forms = [torch_baseline.rates]
    if scenario.cluster_size * scenario.dims > scenario.user_count:
        forms.append(torch_baseline.rates_over_users)
    rates = getattr(cj, f"{scenario.link}_rates")
    total = lambda f, clusters: rates(f, clusters, snr=scenario.snr, gap=scenario.gap).sum()  # noqa: E731
    functions = [functools.partial(jax.jit(jax.value_and_grad(total)), f, clusters)]
    value, gradient = jax.device_get(functions[0]())
    for form in forms:
        arguments = (tensor(f), tensor(clusters), scenario.link, scenario.snr, scenario.gap)
        functions.append(functools.partial(torch_baseline.rate_and_gradient, *arguments, form=form))
        expected_value, expected = functions[-1]()
        assert abs(value / expected_value - 1) < 1e-3
        error = np.linalg.norm(gradient.conj() - expected.cpu().numpy())
        assert error < 0.02 * np.linalg.norm(gradient)
    return functions


def line(work: str, ours: float, theirs: float, draws: int) -> None:
    per_draw = f"{1e6 * ours / draws:8.1f} us {1e6 * theirs / draws:8.1f} us"
    print(f"{work:50} {per_draw} {theirs / ours:6.1f}x", flush=True)


def rate_and_gradient(batches: tuple[int, ...] = (64, 200, 1), long_batch: int = 16) -> None:
    for size, draws, (link, field) in itertools.product(("m32", "m8"), batches, CASES):
        times = seconds(*gradients(cj.scenario(f"{size}-{link}", field=field), draws))
        line(f"rate and gradient, {size}-{link}, {field}, {draws}", *times, draws)
    for link, field in CASES:
        ours, *theirs = seconds(
            *gradients(cj.scenario(f"m32-{link}", field=field, **LONG), long_batch)
        )
        line(f"more rows than users, {link}, {field}, {long_batch}", ours, min(theirs), long_batch)


def designs(draws: int = 64) -> None:
    for link, field in CASES:
        scenario = cj.scenario(f"m32-{link}", field=field)
        runs = [cj.evaluate(scenario, "sketch", draws=draws) for _ in range(3)]
        ours = statistics.median(run.methods["sketch"]["seconds"] for run in runs)
        theirs = 10 * seconds(gradients(scenario, draws)[1])[0]
        line(f"sketch against 10 gradients, {link}, {field}", ours, theirs, draws)
    for size, field in itertools.product(("m32", "m8"), ("real", "complex")):
        h = inputs(cj.scenario(f"{size}-uplink", field=field), draws)[0]
        theirs = functools.partial(torch_baseline.evd, tensor(h) * 1e6)
        line(f"evd, {size}, {field}", *seconds(functools.partial(cj.evd, h, 2), theirs), draws)


def training_step(link: str, draws: int = 64, rounds: int = 4) -> None:
    """Both step on one batch. Inside `train`, ours also draws each batch, and PyTorch does not."""
    scenario, ticks = cj.scenario(f"m32-{link}", field="real"), []
    settings = {"architecture": "paper", "batch_size": draws, "rounds": rounds, "steps": 20}
    settings |= {"initial_share": 0.0, "validation_draws": draws}
    h, gain, _, clusters = map(tensor, inputs(scenario, draws))
    model = torch_baseline.PaperTraining(scenario.antennas, scenario.user_count, scenario.dims)
    batch = (h * scenario.snr**0.5, gain, clusters, link, scenario.gap, rounds)
    with tempfile.TemporaryDirectory() as out:
        cj.train(scenario, out=out, watch=lambda *_: ticks.append(time.perf_counter()), **settings)
    steps = stepper(scenario, settings), functools.partial(model.step, *batch)
    ours, theirs, mlp = seconds(*steps, mlp_gradient(scenario, draws), turn_seconds=1)
    line(f"training step, {link}, real, {draws}", ours, theirs, draws)
    line("  inside train, with fresh draws", float(np.median(np.diff(ticks))), theirs, draws)
    line("  our MLP's forward and backward passes alone", mlp, theirs, draws)


def mlp_gradient(scenario: Any, draws: int) -> Callable[[], Any]:
    widths = (
        scenario.antennas * scenario.user_count,
        *HIDDEN_WIDTHS,
        scenario.dims * scenario.antennas,
    )
    mlp = MLP(widths, jax.numpy.tanh, rngs=nnx.Rngs(0))
    x = jax.random.normal(jax.random.key(0), (draws * scenario.rrhs, widths[0]))
    return functools.partial(jax.jit(jax.grad(lambda mlp, x: (mlp(x) ** 2).sum())), mlp, x)


def stepper(scenario: Any, settings: dict[str, Any]) -> Callable[[], jax.Array]:
    """The compiled step that `train` makes: forward, backward, clipping and Adam."""
    task = prepare(Request(scenario, None, settings, False, training=True), None)
    compiled, batch = Stepper(task, task.stages[-1]), task.batches.training(0)
    state = compiled.start(nnx.state(task.model))

    def step() -> jax.Array:
        nonlocal state
        state, loss = compiled.advance(state, batch, 0, 0, 1.0)
        return loss

    return step


def machine_limit(draws: int = 64) -> None:
    """The downlink kernel's arithmetic: one thin QR, and eight products of 38 x 38 matrices."""
    square = jax.random.normal(jax.random.key(0), (2048, 2048))
    kernel = gradients(cj.scenario("m32-downlink", field="real"), draws)[0]
    large, small = seconds(functools.partial(jax.jit(lambda a: a @ a), square), kernel)
    arithmetic = draws * (4 * 76 * 38**2 - 4 * 38**3 / 3 + 8 * 2 * 38**3)
    ours, limit = arithmetic / small / 1e9, 2 * 2048**3 / large / 1e9
    print(f"kernel {ours:.0f} GFLOP/s, large product {limit:.0f} GFLOP/s: {ours / limit:.0%}")


def growth() -> None:
    sizes, times = (48, 95, 190, 380), []
    for rrhs in sizes:
        scenario = cj.scenario("m32-uplink", rrhs=rrhs, field="real")
        _, _, f, clusters = inputs(scenario, 1)
        times += seconds(functools.partial(cj.uplink_rates, f, clusters, snr=scenario.snr))
    listed = ", ".join(f"{2 * n} users {1e3 * t:.1f} ms" for n, t in zip(sizes, times, strict=True))
    print(f"one rate: {listed}; grows as N^{np.polyfit(np.log(sizes), np.log(times), 1)[0]:.2f}")


def main() -> None:
    print(f"{torch.get_num_threads()} threads, jax {jax.__version__}, torch {torch.__version__}")
    print(f"{'per draw':50} {'cranjax':>11} {'PyTorch':>11}  ratio")
    rate_and_gradient()
    designs()
    machine_limit()
    growth()
    keep_memory()  # as `cranjax train` does, and for PyTorch too
    for link in ("uplink", "downlink"):
        training_step(link)
