"""What the first paper's figures share. Each script takes `quick` or `full`, and a folder."""

import json
import sys
from pathlib import Path
from typing import Any

import cranjax as cj

SIZE, OUT = sys.argv[1], Path(sys.argv[2])
DRAWS = {"quick": 32, "full": 1000}[SIZE]
REAL = {"field": "real", "draws": DRAWS}
PUBLISHED = json.loads(Path(__file__).with_name("published.json").read_text())
PAPER_METHODS = "single-cell,evd,modified-evd,local-dnn,meta-gru,global"


def report(results: cj.Results, labels: list[str] | None = None) -> None:
    print(f"\n{results.about['command'][:160]}")
    for label in labels or results.methods:
        figures = results.methods[label]
        cost = [figures[key] for key in ("overhead_entries", "overhead_bits", "central_gradients")]
        times = [
            1e3 * figures[f"{side}_seconds"] / results.about["draws"]
            for side in ("edge", "central")
        ]
        print(
            f"  {label:18} {results.mean(label)}, 5th percentile {figures['rate_p5']:.2f};",
            "{} entries, {} bits, {:.0f} gradients; {:.1f} + {:.1f} ms".format(*cost, *times),
            flush=True,
        )


def finish(runs: list[cj.Results], beside: dict[str, Any] | None = None) -> None:
    """Draws the figure, and prints its rates."""
    cj.plot(runs, OUT, beside=beside, overwrite=True)
    for results in runs:
        report(results)


def distribution(scenario: str) -> None:
    """The paper's CDFs. Its published means are marked at half height."""
    published = PUBLISHED[scenario.removeprefix("m32-")] if scenario.startswith("m32") else {}
    means = {method: [(rate, 0.5)] for method, rate in published.items()}
    finish([cj.evaluate(scenario, PAPER_METHODS, **REAL)], {"cdf_draws": means})


def convergence(link: str) -> None:
    results = cj.evaluate(f"m32-{link}", "evd,gd,meta-gru,global", rounds=8, **REAL)
    rounds = {"evd": 0, "meta-gru": 4, "global": 8}
    finish([results], {"rounds": {m: [(t, PUBLISHED[link][m])] for m, t in rounds.items()}})


def quantised(link: str) -> None:
    bits, curves = PUBLISHED["bits"], PUBLISHED[f"{link}_quantised"]
    runs = cj.sweep(
        f"m32-{link}", list(curves), over="bits", values=bits, quantiser="paper", **REAL
    )
    finish(runs, {"sweep": {m: list(zip(bits, rates, strict=True)) for m, rates in curves.items()}})
