"""Our methods against their rivals, at operating points that training never saw as such.

Each line gives the margins by which `local-dnn` leads the best other local design, `meta-gru` the
best tuned optimiser, `sketch` (at its default and least rows)
`local-dnn`, `subspace` that `sketch`, and `global` every other. A third argument names a file
in Sionna's layout to try as well.
"""

import sys

import jax
from common import SIZE

import cranjax as cj

LOCAL = ["evd", "modified-evd", "local-mmse", "dft-beams", "antenna-selection"]
TUNED = ["gd", "adam", "rmsprop"]
CENTRAL = ["sketch", "subspace", "conditional-klt", "global"]
SPARSE = {"field": "real", "rrhs": 100, "antennas": 4, "users_per_cell": 1, "draws": 4}
# Points that share their sizes and link share their compiled code.
POINTS = [
    ("m32-uplink", {"dims": 1}),
    ("m32-uplink", {"dims": 1, "snr_db": 99}),
    ("m32-uplink", {"dims": 3}),
    ("m32-uplink", {"dims": 3, "objective": "max-min"}),
    ("m32-uplink", {"dims": 3, "angular_spread_deg": 5, "shadowing_db": 4, "snr_db": 115}),
    ("m32-downlink", {"field": "real", "objective": "max-min"}),
    ("m32-downlink", {"field": "real", "objective": "proportional-fair", "gap_db": 0}),
    ("m32-downlink", {"field": "real", "snr_db": 93}),
    ("m32-downlink", {"field": "real", "pilot_snr_db": 5}),
    ("m32-downlink", {"field": "real", "snr_db": 153}),
    ("m8-uplink", {"field": "real", "bits": 4}),
    ("m8-uplink", {"field": "real", "bits": 9, "placement": "random"}),
    ("m8-uplink", {"field": "real", "bits": 7, "power_control": 0.7}),
    ("m8-downlink", {"field": "real", "dims": 6, "users_per_cell": 3}),
    ("m8-downlink", {"field": "real", "dims": 6, "users_per_cell": 3, "site_distance_m": 800}),
    ("m32-uplink", SPARSE),
    ("m32-uplink", SPARSE | {"snr_db": 100}),
    ("m32-downlink", {"rrhs": 4, "antennas": 64, "dims": 8, "users_per_cell": 10, "snr_db": 112}),
    ("m32-downlink", {"rrhs": 4, "antennas": 64, "dims": 8, "users_per_cell": 10, "snr_db": 97}),
    ("m8-uplink", {"rrhs": 12, "antennas": 2, "dims": 1, "users_per_cell": 3}),
    (
        "m8-uplink",
        {"rrhs": 12, "antennas": 2, "dims": 1, "users_per_cell": 3, "rician_factor_db": 9},
    ),
    ("m32-downlink", {"field": "real", "antennas": 16, "cluster_size": 4, "rrh_power_dbm": 25}),
    ("b190-uplink", {"field": "real", "draws": 1}),
]
POINTS += [
    (f"m32-{link}", {"channels": file, "layout": "sionna"})
    for file in sys.argv[3:]
    for link in ("uplink", "downlink")
]


def value(results: cj.Results, label: str) -> float:
    """The objective, in the units of a mean rate."""
    settings = results.about["settings"]
    utility = cj.Link.of(cj.scenario("m32-uplink", objective=settings["objective"])).utility
    rates = results.user_rates(label)
    return float(jax.vmap(utility)(rates).mean()) / rates.shape[1]


for scenario, settings in POINTS[:: {"quick": 8, "full": 1}[SIZE]]:
    least = f"least=sketch:sketch_rows={settings.get('dims', 2) + 1}"
    methods = [*LOCAL, "local-dnn", *TUNED, "meta-gru", least, *CENTRAL]
    results = cj.evaluate(
        scenario, methods, **({} if "channels" in settings else {"draws": 16}) | settings
    )
    of = {label: value(results, label) for label in results.methods}
    margins = {
        "local-dnn": LOCAL,
        "meta-gru": TUNED,
        "sketch": ["local-dnn"],
        "least": ["local-dnn"],
        "subspace": ["sketch"],
        "global": [label for label in of if label != "global"],
    }
    print(scenario, *(f"--{name}={x}" for name, x in settings.items()))
    leads = (
        f"{k} {of[k]:.2f} ({of[k] - max(map(of.get, rivals)):+.3f})"
        for k, rivals in margins.items()
    )
    print("   ", *leads, flush=True)
