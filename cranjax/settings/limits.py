"""The largest inputs that cranjax takes. Past these it refuses before allocating anything."""

from cranjax.settings.options import InputError

MAX_RRHS = 4096
MAX_USERS = 4096
MAX_ANTENNAS = 1024
MAX_DRAWS = 10_000_000
MAX_DRAW_ENTRIES = 2**27  # in any one array made for a single draw
MAX_LOADED_BYTES = 2**33  # of a .npz or .mat file's arrays, which are read whole
MAX_SNR_DB = 160  # on the strongest link, where float64 is still accurate
MIN_SNR_DB = -30  # on the strongest link, below which every rate is near zero

FEW_ROWS = 8  # outside a cluster, which straight-line code can project out


def check_cran(
    owner: str, rrhs: int, antennas: int, users: int, dims: int, cluster_size: int
) -> None:
    """Refuses a C-RAN whose single draw would not fit in an ordinary machine's memory."""
    for count, most, things in (
        (rrhs, MAX_RRHS, "radio heads"),
        (antennas, MAX_ANTENNAS, "antennas per radio head"),
        (users, MAX_USERS, "users"),
    ):
        if count > most:
            raise InputError(f"{owner} has {count:,} {things}, but the limit is {most:,}")
    entries = cran_entries(rrhs, antennas, users, dims, cluster_size)
    if entries > MAX_DRAW_ENTRIES:
        raise InputError(
            f"one draw of {owner} needs arrays of {entries:,} entries, but the limit is "
            f"{MAX_DRAW_ENTRIES:,}; use fewer radio heads, users, dims or a smaller cluster"
        )


def cran_entries(rrhs: int, antennas: int, users: int, dims: int, cluster_size: int) -> int:
    """Entries in the largest array made for one draw: a local or a central factorisation."""
    inside, total = cluster_size * dims, rrhs * dims
    per_user = users * inside * (users + inside)
    shared = total * (users + total) + users * total * (total - inside)
    central = shared if shares_factorisation(rrhs, dims, cluster_size) else per_user
    return max(rrhs * antennas * (users + antennas), central)


def shares_factorisation(rrhs: int, dims: int, cluster_size: int) -> bool:
    """Whether so few rows lie outside a cluster that one factorisation for all users is faster."""
    inside, outside = cluster_size * dims, (rrhs - cluster_size) * dims
    return outside <= max(min(inside, FEW_ROWS), 0.45 * inside)
