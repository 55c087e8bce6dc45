"""Figure 7: the GRU against hand-made optimisers, tuned and at other step sizes."""

from common import REAL, finish

import cranjax as cj

methods = {name: name for name in ("meta-gru", "gd", "adam", "rmsprop")}
for name, steps in {"adam": (0.005, 0.05), "rmsprop": (0.001, 0.01)}.items():
    methods |= {f"{name} {step}": f"{name}:step_size={step}" for step in steps}
finish([cj.evaluate("m32-uplink", methods, rounds=8, **REAL)])
