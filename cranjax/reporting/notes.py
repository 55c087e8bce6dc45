"""Sentences that say what a run was, and what it assumed."""

import shlex
from collections.abc import Sequence
from typing import Any

from cranjax.evaluation.results import Estimate, Results
from cranjax.reporting.rows import Row

_NAMES = {"snr_db": "SNR", "gap_db": "gap", "dims": "K", "cluster_size": "cluster size"}


def title(about: dict[str, Any]) -> str:
    sizes = ", ".join(f"{axis} {size}" for axis, size in about["sizes"].items())
    file, drops = about["channels"], -(-about["draws"] // about["draws_per_drop"])
    draws = f"{about['draws']} draws" + (f" in {drops} drops" if drops != about["draws"] else "")
    origin = f"of {file['name']}" if file else f"from seed {about['seed']}"
    return f"{about['scenario']}, {about['field']}: {draws} {origin} ({sizes})"


def assumptions(about: dict[str, Any]) -> list[str]:
    file = about["channels"]
    notes = [f"None of these methods reads --{k}." for k in about["unread"]]
    if not file:
        return notes
    flags = (f"{_NAMES.get(k, k)} --{k}={value:g}" for k, value in file["inherited"].items())
    notes += [
        f"Read {file['variable']} as '{file['layout']}'. Not in the file: {', '.join(flags)}."
    ]
    if file["gain"] == "estimated":
        over = (
            "each drop"
            if file.get("blocks_per_drop", about["draws_per_drop"]) > 1
            else "the instantaneous channel, so clusters follow its fading"
        )
        notes.append(f"Large-scale gains were estimated, as the mean of |h|^2 over {over}.")
    return notes


def findings(results: Results) -> list[str]:
    about, notes = results.about, []
    if about["float64_draws"]:
        notes.append(f"{about['float64_draws']} draws ran in float64, for their very strong links.")
    if about["draws"] <= about["draws_per_drop"]:
        notes.append("One drop gives no interval.")
    for label in (k for k, v in results.methods.items() if v["trained_on_these_channels"]):
        notes.append(f"{label} was trained on these channels, so it may do worse on others.")
    if about.get("searched_on_these_drops"):
        notes.append("The file has one drop, so the search saw the channels that are scored.")
    if about.get("best") is not None:
        notes.append(_best_within_budget(results))
    return notes + [line for plan in about.get("plans", ()) for line in answer(plan)]


def answer(plan: dict[str, Any]) -> list[str]:
    """What to run at one capacity, and what that gives."""
    gbps, signalling = plan["fronthaul_gbps"], plan["signalling_bit_per_s"] / 1e9
    needs = (
        f"{name} needs {need:.3g} Gbit/s ({max(1 - gbps / need, 0):.0%} saved)"
        if need
        else f"no {name} was found within three times as much"
        for name, need in plan["rivals_need_gbps"].items()
    )
    return [
        f"At {gbps:g} Gbit/s, run: {shlex.join(['cranjax', 'evaluate', *plan['flags']])}",
        f"  It gives {Estimate(plan['mean_rate'], plan['ci95'])} bit/s/Hz, "
        f"{plan['share_of_uncompressed']:.0%} of the uncompressed rate, for "
        f"{plan['fronthaul_bit_per_s'] / 1e9 - signalling:.3f} Gbit/s of samples and "
        f"{signalling:.3f} of signalling.",
        f"  For that rate on the validation drops, {', and '.join(needs)}.",
    ]


def finding(rows: Sequence[Row]) -> str:
    """What a report found, in one sentence."""
    results = rows[0].results
    if plans := results.about.get("plans"):
        kept = (
            f"{p['share_of_uncompressed']:.0%} at {p['fronthaul_gbps']:g} Gbit/s" for p in plans
        )
        return f"Of the uncompressed rate, the best design keeps {', and '.join(kept)}."
    if results.about.get("best") is not None and all(row.results is results for row in rows):
        return _best_within_budget(results)
    best, *rest = _ranked(rows)
    net = "net " * ("net_rate" in best.figures)
    text = f"{best.label} gives the highest {net}rate, {_rate(best):.3f} bit/s/Hz"
    if not rest:
        return f"{best.label} gives a {net}rate of {_rate(best):.3f} bit/s/Hz."
    if net or rest[0].results is not best.results:
        return f"{text}, against {_rate(rest[0]):.3f} for {rest[0].label}."
    lead = best.results.difference(best.key, rest[0].key)
    sure = ", which is within chance" * (lead.ci95 is not None and lead.mean <= lead.ci95)
    return f"{text}, {lead} more than {rest[0].label}{sure}."


def sweep_finding(rows: Sequence[Row], over: str) -> str:
    swept, leads = [row for row in rows if not row.level], dict[str, list[str]]()
    for value in dict.fromkeys(row.value(over) for row in swept):
        best = _ranked([row for row in swept if row.value(over) == value])[0]
        leads.setdefault(best.name, []).append(f"{value} ({_rate(best):.2f} bit/s/Hz)")
    parts = (f"{name} at {over} = {', '.join(values)}" for name, values in leads.items())
    return f"The highest rate is that of {', and of '.join(parts)}."


def _ranked(rows: Sequence[Row]) -> list[Row]:
    """Best first, without the references if there are others."""
    rivals = [row for row in rows if row.figures["signalling"] != "reference"]
    return sorted(rivals or rows, key=_rate, reverse=True)


def _rate(row: Row) -> float:
    return row.figures.get("net_rate", row.figures["mean_rate"])


def _best_within_budget(results: Results) -> str:
    figures = results.methods[best := results.about["best"]]
    flags = "".join(f" --{k}={v}" for k, v in figures["settings"].items() if type(v) is int)
    rate = f"a net {figures['net_rate']:.3f}" if "net_rate" in figures else results.mean(best)
    return (
        f"Best within {results.about['budget']} entries: --methods={figures['method']}{flags}, "
        f"with {rate} bit/s/Hz for {figures['overhead_entries']:.0f} entries."
    )
