"""Sentences that say what a run was, and what it assumed."""

from typing import Any

from cranjax.evaluation.results import Results

_NAMES = {"snr_db": "SNR", "gap_db": "gap", "dims": "K", "cluster_size": "cluster size"}


def title(about: dict[str, Any]) -> str:
    sizes = ", ".join(f"{axis} {size}" for axis, size in about["sizes"].items())
    file, drops = about["channels"], -(-about["draws"] // about["draws_per_drop"])
    draws = f"{about['draws']} draws" + (f" in {drops} drops" if drops != about["draws"] else "")
    origin = f"of {file['name']}" if file else f"from seed {about['seed']}"
    field = about["settings"].get("field", "complex")
    return f"{about['scenario']}, {field}: {draws} {origin} ({sizes})"


def assumptions(about: dict[str, Any]) -> list[str]:
    file = about["channels"]
    if not file:
        return []
    flags = (f"{_NAMES.get(k, k)} --{k}={value:g}" for k, value in file["inherited"].items())
    notes = [f"Read {file['variable']} as '{file['layout']}'. Not in the file: {', '.join(flags)}."]
    if file["gain"] == "estimated":
        notes.append("Large-scale gains were estimated, as the mean of |h|^2 over each drop.")
    return notes


def findings(results: Results) -> list[str]:
    about, notes = results.about, []
    if about["float64_draws"]:
        notes.append(f"{about['float64_draws']} draws ran in float64, for their very strong links.")
    if about["draws"] <= about["draws_per_drop"]:
        notes.append("One drop gives no interval.")
    if "budget" in about and (best := about["best"]) is not None:
        figures = results.methods[best]
        own = [k for k in ("rounds", "sketch_rows") if k in figures["settings"]]
        flags = "".join(f" --{k}={figures['settings'][k]}" for k in own)
        notes.append(
            f"Best within {about['budget']} entries: --methods={figures['method']}{flags}, "
            f"with {results.mean(best)} bit/s/Hz for {figures['overhead_entries']} entries."
        )
    return notes
