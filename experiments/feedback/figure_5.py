"""Figure 5: sum rate against station antennas. Every point needs models of its own.

The quick size trains only `adaptive`, which takes seconds. The full size trains them all.
"""

from common import FULL, PAPER_METHODS, compare, finish, trained

learned, effort = ([*PAPER_METHODS, "adaptive"], {}) if FULL else (["adaptive"], {"steps": 500})
runs = []
for antennas in (8, 16, 32, 64) if FULL else (8, 32):
    models = [trained(method, antennas=antennas, **effort) for method in learned]
    runs.append(compare(models, antennas=antennas))
finish(runs)
