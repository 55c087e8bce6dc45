"""Sentences that say what a run was, and what it assumed."""

from typing import Any

from cranjax.evaluation.results import Results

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
    if "budget" in about and (best := about["best"]) is not None:
        figures = results.methods[best]
        flags = "".join(f" --{k}={v}" for k, v in figures["settings"].items() if type(v) is int)
        rate = f"a net {figures['net_rate']:.3f}" if "net_rate" in figures else results.mean(best)
        notes.append(
            f"Best within {about['budget']} entries: --methods={figures['method']}{flags}, "
            f"with {rate} bit/s/Hz for {figures['overhead_entries']} entries."
        )
    return notes
