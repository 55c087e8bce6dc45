"""Figure 5: sum rate against station antennas.

The paper's methods need a model for every point, which only the full size trains.
"""

from common import FULL, PAPER_METHODS, compare, finish, trained

runs = []
for antennas in (8, 16, 32, 64) if FULL else (8, 32):
    models = [trained(method, antennas=antennas) for method in PAPER_METHODS if FULL]
    runs.append(compare([*models, "adaptive"], antennas=antennas))
finish(runs)
