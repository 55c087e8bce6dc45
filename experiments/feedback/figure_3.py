"""Figure 3: sum rate against feedback bits. The full size trains models for further points."""

from common import FULL, PAPER_METHODS, compare, finish, trained

learned = [*PAPER_METHODS, "adaptive"]
runs = [compare(learned, feedback_bits=bits) for bits in (12, 24, 48)]
for bits in (6, 18, 36) if FULL else ():
    models = [trained(method, feedback_bits=bits) for method in PAPER_METHODS]
    runs.append(compare([*models, "adaptive"], feedback_bits=bits))
finish(runs)
