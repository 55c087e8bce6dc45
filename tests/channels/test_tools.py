"""Files as MATLAB, Sionna and DeepMIMO save them: containers, halves, layouts and companions."""

import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest

import cranjax as cj
from cranjax.errors import AmbiguousFile
from cranjax.files import arrays
from cranjax.requests import Request
from cranjax.training import api
from tests import plain
from tests.channels.test_files import GAIN, H, read, save, save_v73

RT = H.transpose(1, 2, 3, 0)[:, :, :, None, None]  # the draws as subcarriers
MATLAB = pytest.mark.parametrize("write", [save, save_v73])


def cells(items):
    return np.fromiter(items, object)[None]


@MATLAB
@pytest.mark.parametrize(
    "variables, settings",
    [
        ({"data": {"H": H, "fc": 3.5e9}}, {}),
        ({"data": {"H": H, "G": 2 * H}}, {"variable": "data.H"}),
        ({"H": cells(H), "gainOverNoisedB": 10 * np.log10(GAIN) + 94}, {}),
        ({"H": H, "h": 10.0, "gain": 8.0}, {}),
        ({"G": H, "sites": np.ones((7, 3)), "notes": cells(["a", "b"])}, {}),
        ({"H_real": H.real, "H_imag": H.imag}, {"variable": "H_real+H_imag"}),
        ({"h": np.stack([H.real, H.imag], -1)}, {"layout": "draw rrh antenna user complex"}),
        ({"h": H.reshape(3, 7, 2, 4, 7, 2)}, {"layout": "draw rrh antenna antenna user user"}),
        ({"h": np.stack([RT.real, RT.imag])}, {"layout": "sionna-rt"}),
        ({"h": RT.conj().transpose(2, 3, 0, 1, 4, 5)}, {"layout": "sionna-rt-downlink"}),
        (
            {
                "sets": cells(
                    {"user": cells({"channel": u} for u in b)}
                    for b in RT.transpose(0, 2, 3, 1, 5, 4)[..., 0]
                )
            },
            {"variable": "sets.user.channel", "layout": "rrh user 1 antenna subcarrier"},
        ),
    ],
)
def test_matlab_forms(tmp_path, write, variables, settings):
    np.testing.assert_array_equal(read(write(tmp_path / "w.mat", **variables), **settings).h, H)


def test_a_struct_array_and_plain_hdf5(tmp_path):
    records = np.empty((1, 3), [("H", object), ("seed", object)])
    records[0] = [(h, 1.0) for h in H]
    for write in (save, save_v73):
        np.testing.assert_array_equal(
            read(write(tmp_path / f"{write.__name__}.mat", s=records)).h, H
        )
    with h5py.File(tmp_path / "h.h5", "w") as file:
        file["run/h"], file["run/gain"], file["title"] = H, GAIN, "uplink"
    np.testing.assert_array_equal(read(tmp_path / "h.h5").gain, GAIN)


def test_a_glob_is_read_in_natural_order(tmp_path):
    for user in range(14):
        np.savez(tmp_path / f"user_{user + 1}.npz", H=H[..., user], gain=GAIN[..., user])
    h, gain = read(tmp_path / "user_*.npz", layout="user draw rrh antenna")
    assert (h == H).all() and (gain == GAIN).all()


def test_only_what_is_used_is_loaded_and_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_LOADED_BYTES", 2 * H.nbytes)
    path = save_v73(tmp_path / "h.mat", H=H, samples=np.ones(10 * H.size), notes={"fc": 3.5e9})
    with h5py.File(path, "a") as file:
        file["notes/broken"] = h5py.SoftLink("/nowhere")
    np.testing.assert_array_equal(read(path).h, H)
    with pytest.raises(cj.InputError, match="the limit is"):
        read(path, variable="samples")


@pytest.mark.parametrize(
    "variables, settings, right",
    [
        ({"h": H[:, 0].transpose(1, 2, 0)}, {}, H[:, :1]),
        ({"h": H.real, "h_imag": H.imag}, {}, H),
        ({"Hi": H.imag, "Hr": H.real}, {"variable": "Hr"}, H),
        ({"im": H.imag, "re": H.real}, {}, H),
        ({"h": np.stack([H.real, H.imag], -1)}, {}, H),
        ({"h": np.stack([H[0].real, H[0].imag])}, {}, H[:1]),
        ({"h": RT}, {"layout": "sionna"}, H),
        ({"h": np.stack([RT.real, RT.imag])}, {"layout": "sionna"}, H),
        (
            {"h": H.conj().transpose(0, 3, 1, 2)[:, :, None, :, :, None, None]},
            {"layout": "sionna"},
            H,
        ),
        ({"h": H.reshape(3, 7, 8, 7, 2, 1, 1)}, {"layout": "sionna"}, H),
    ],
)
def test_a_doubt_stops_and_offers_the_right_reading(tmp_path, variables, settings, right):
    path = save(tmp_path / "h.npz", **variables)
    with pytest.raises(AmbiguousFile) as doubt:
        read(path, **settings)
    offers = [flags for flags in doubt.value.readings.values() if "book" not in str(flags)]
    assert any(np.array_equal(read(path, **settings | flags).h, right) for flags in offers)


def test_two_real_draws_are_not_taken_for_halves():
    h = plain.drawn(plain.small(field="real", antennas=32, shadowing_db=8), 2).h
    np.testing.assert_array_equal(read(h).h, h)


@pytest.mark.parametrize(
    "variables, settings, message",
    [
        (
            {"p": H[..., None, None, None].repeat(5, 5), "tau": GAIN[..., None].repeat(5, 3)},
            {"layout": "sionna"},
            "impulse response",
        ),
        ({"H": cells([H[0], H[1, :3]]), "beta": GAIN}, {}, "cannot read H.*unlike shapes"),
        ({"G": cells([H[0], H[1, :3]]), "beta": GAIN[..., None]}, {}, "several arrays"),
        ({"H": H, "Hhat": H[:2]}, {"estimate": "Hhat"}, "must have the shape"),
        ({"H": H, "Hhat": H}, {"estimate": "Hhat", "pilot_snr_db": 3}, "takes the place"),
        ({"H": H}, {"users": 15}, "use fewer"),
    ],
)
def test_refusals(tmp_path, variables, settings, message):
    with pytest.raises(cj.InputError, match=message):
        read(save(tmp_path / "h.mat", **variables), **settings)


def test_octave_text_is_not_called_damaged(tmp_path):
    (tmp_path / "h.mat").write_text("# Created by Octave 8.4.0\n# name: H\n")
    with pytest.raises(cj.InputError, match="save -v7"):
        read(tmp_path / "h.mat")


def test_the_books_realisations_are_one_drop(tmp_path):
    h = H / np.sqrt(GAIN[:, :, None]) * np.sqrt(GAIN[0, :, None])
    book = {"H": h.transpose(1, 2, 0, 3).reshape(56, 3, 14), "beta": 10 * np.log10(GAIN[0])}
    settings = {"layout": "cell-free-book", "antennas": 8}
    np.testing.assert_allclose(read(book, **settings).gain, [(abs(h) ** 2).mean((0, 2))] * 3)
    np.testing.assert_allclose(read(book, gain_db="beta", **settings).gain, GAIN[[0, 0, 0]])
    results = cj.evaluate("m32-uplink", "evd", channels=book, **settings)
    assert results.mean("evd").ci95 is None and results.about["settings"]["cluster_size"] == 7


def test_designs_and_beams_come_from_a_files_estimate():
    scenario = plain.small()
    estimate = H + 0.1 * H[::-1, :, ::-1] / np.sqrt(GAIN[::-1] / GAIN)[:, :, None]
    channels = {"h": H, "mine": estimate, "gain": GAIN}
    results = cj.evaluate(scenario, "evd", channels=channels, estimate="mine")
    w = np.linalg.svd(estimate)[0][..., :2].conj().mT
    draws = zip(w @ H, plain.clusters(GAIN, 6), w @ estimate, strict=True)
    expected = [
        plain.rates(f, c, "uplink", scenario.snr, scenario.gap, known) for f, c, known in draws
    ]
    np.testing.assert_allclose(results.user_rates("evd"), expected, atol=0.01)


def test_groups_from_a_pool_are_seeded_and_training_shares_no_position():
    pool = np.arange(1.0, 5001)[:, None, None] * np.ones((2, 3))
    settings = {"layout": "user antenna subcarrier", "users": 4, "snr_db": 0, "dims": 1}

    def groups(drops):
        return np.asarray(drops.slots[0].h)[:, 0, 0].round()

    def prepared(seed):
        return api.prepare(
            Request("m32-uplink", "local-dnn", settings | {"seed": seed}, True, True), pool
        ).batches

    data, again, other = map(prepared, (0, 0, 1))
    trained = np.concatenate([groups(data.training(step)) for step in range(100)])
    assert (np.diff(np.sort(trained)) > 0).all() and len(np.unique(trained)) > 2000
    assert not np.isin(trained, [groups(drops) for drops in data.validation]).any()
    assert (groups(again.training(0)) == trained[:8]).all()
    assert (groups(other.training(0)) != trained[:8]).any()


def test_a_feedback_layout_may_leave_out_axes_of_length_one():
    results = cj.evaluate(
        "nine-cell", "best-user", channels=H[:, 0], layout="draw tx user", snr_db=120
    )
    assert list(results.about["sizes"].values()) == [1, 14, 1, 1, 8]


def test_inspect_lists_everything_and_ends_with_a_command_that_works(cli, tmp_path):
    save(tmp_path / "my data.mat", data={"H": H, "title": "uplink"}, fc=3.5e9)
    status, output, _ = cli("inspect", "my data.mat")
    assert status == 0 and all(name in output for name in ("data.H", "data.title", "fc"))
    assert cli(*shlex.split(output.splitlines()[-1])[1:], "--methods=evd")[0] == 0
    save(tmp_path / "rt.npy", h=RT)
    status, output, _ = cli("inspect", "rt.npy", "--layout=sionna")
    assert status == 2 and output.splitlines()[-1].endswith("--layout=sionna-rt")


@pytest.mark.parametrize("source", ["rt", "phy"])
def test_sionnas_own_arrays_give_one_channel_on_both_links(source):
    """By reciprocity, its downlink is the uplink's transpose, and so ours is the conjugate."""
    path = Path(__file__).parents[1] / "data" / "sionna" / "arrays.npz"
    layout = {"rt": "sionna-rt", "phy": "sionna"}[source]
    up = read(path, variable=f"{source}_uplink", layout=layout).h
    down = read(path, variable=f"{source}_downlink", layout=f"{layout}-downlink").h
    other = read(path, variable="rt_uplink", layout="sionna-rt").h
    assert up.shape == (5, 2, 4, 3)
    np.testing.assert_allclose([down.conj(), other], [up, up], atol=0.01 * abs(up).max())
    with pytest.raises(cj.InputError, match="impulse response"):
        read(path, variable="a", layout=layout)
    with pytest.raises(AmbiguousFile, match=f"--layout={layout}-downlink"):
        read(path, variable=f"{source}_downlink", layout=layout)
