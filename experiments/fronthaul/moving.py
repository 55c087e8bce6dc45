"""On the OFDM grid: rate against speed, and against signalling, on both links."""

from common import OUT, SIZE

import cranjax as cj

DROPS, SPEEDS = {"quick": (1, [3, 30]), "full": (2, [0, 3, 10, 30, 60, 120])}[SIZE]
# Bands and slots per design, within about 100 entries.
HELD = {"sketch": (3, 6), "meta-gru": (3, 12)}
ENTRIES = {"sketch": "sketch:central_steps=50"}  # at its strongest


def held(name: str, bands: int, slots: int) -> str:
    return f"{ENTRIES.get(name, name)}:bands_per_design={bands}:slots_per_design={slots}"


for link in ("uplink", "downlink"):
    methods = {
        name: ENTRIES.get(name, name) for name in ("local-dnn", "guided", "sketch", "meta-gru")
    }
    methods |= {f"{name}, held": held(name, *schedule) for name, schedule in HELD.items()}
    runs = cj.sweep(f"ofdm-{link}", methods, over="speed_kmh", values=SPEEDS, draws=DROPS, bands=3)
    cj.plot(runs, OUT / f"{link}-speed", overwrite=True)
    for speed, run in zip(SPEEDS, runs, strict=True):
        rates = (f"{label} {run.mean(label).mean:.2f};" for label in methods)
        print(link, speed, *rates, "lead", run.difference("guided", "local-dnn"), flush=True)

    schedules = [(1, 1), (1, 8), (3, 3), (3, 6), (3, 12), (1, 24)]
    methods = {f"{name} {b}x{t}": held(name, b, t) for name in HELD for b, t in schedules}
    methods |= {f"guided {b}x{t}": held("guided", b, t) for b, t in [(1, 8), (1, 24), (3, 24)]}
    run = cj.evaluate(f"ofdm-{link}", methods | {"local-dnn": "local-dnn"}, draws=DROPS, bands=3)
    run.about["budget"] = None  # which joins each method's settings into one curve
    cj.plot([run], OUT / f"{link}-signalling", overwrite=True)
    for label, figures in run.methods.items():
        print(f"  {label}: {figures['mean_rate']:.2f} for {figures['overhead_entries']:.0f}")
