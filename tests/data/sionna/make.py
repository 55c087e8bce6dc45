"""Made these arrays with NVIDIA Sionna 2.2: one scene, as PHY and as RT give it, on both links."""

from pathlib import Path

import numpy as np
from sionna import rt

RADIO_HEADS = [(-30.0, 5.0, 25.0), (30.0, -4.0, 25.0)]
USERS = [(-12.0, 2.0, 1.5), (4.0, -3.0, 1.5), (21.0, 1.0, 1.5)]

arrays = {}
for link in ("uplink", "downlink"):
    scene = rt.load_scene(rt.scene.simple_street_canyon)
    many, one = (
        rt.PlanarArray(num_rows=1, num_cols=n, pattern="iso", polarization="V") for n in (4, 1)
    )
    scene.rx_array, scene.tx_array = (many, one) if link == "uplink" else (one, many)
    receivers, senders = (RADIO_HEADS, USERS) if link == "uplink" else (USERS, RADIO_HEADS)
    for kind, places in ((rt.Receiver, receivers), (rt.Transmitter, senders)):
        for number, place in enumerate(places):
            scene.add(kind(f"{kind.__name__}{number}", place))
    paths = rt.PathSolver()(scene, max_depth=1, samples_per_src=10**4)
    frequencies, options = rt.subcarrier_frequencies(5, 1e6), {"normalize_delays": False}
    arrays[f"rt_{link}"] = np.array(paths.cfr(frequencies, **options))  # its default pair
    a, tau = paths.cir(out_type="numpy", **options)
    arrays |= {"a": a, "tau": tau} if link == "uplink" else {}

    import torch
    from sionna.phy.channel import cir_to_ofdm_channel

    batch = (torch.tensor(x)[None] for x in (a, tau))
    arrays[f"phy_{link}"] = cir_to_ofdm_channel(torch.tensor(frequencies.numpy()), *batch).numpy()
np.savez(Path(__file__).with_name("arrays.npz"), **arrays)
