"""Figure 4: sum rate against users per cell.

The quick size runs the shipped models, and so lacks `data-driven`, which
fits one number of users. The full size trains the paper's methods afresh for each number.
"""

from common import FULL, PAPER_METHODS, compare, finish, trained

runs = []
for users in (2, 4, 6, 8, 12) if FULL else (2, 4, 8):
    learned = (
        [trained(m, users_per_cell=users) for m in PAPER_METHODS] if FULL else PAPER_METHODS[1:]
    )
    runs.append(compare([*learned, "adaptive"], users_per_cell=users))
finish(runs)
