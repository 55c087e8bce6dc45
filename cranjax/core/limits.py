"""The largest inputs that cranjax takes. Past these it refuses before allocating anything."""

from cranjax.errors import InputError

MAX_RRHS = 4096
MAX_USERS = 4096
MAX_ANTENNAS = 1024
MAX_DRAWS = 10_000_000
MAX_DRAW_ENTRIES = 2**27  # in any one array made for a single draw
MAX_LOADED_BYTES = 2**33  # of a .npz or .mat file's arrays, which are read whole
MAX_SNR_DB = 160  # on the strongest link
MIN_SNR_DB = -30  # on the strongest link, below which every rate is near zero


def check_limit(owner: str, count: int, most: int, things: str) -> None:
    if count > most:
        raise InputError(f"{owner} has {count:,} {things}, but the limit is {most:,}; use fewer")
