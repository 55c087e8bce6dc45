"""Files as people save them give the same channels, or one sentence that names the cause."""

import hdf5storage
import numpy as np
import pytest
import scipy.io

import cranjax as cj
from cranjax.files.admission import open_problem
from cranjax.requests import Request
from tests import plain

H, GAIN = plain.drawn(plain.small(), 3)


def read(path, **settings):
    settings = {"cluster_size": 1, "dims": 1} | settings
    file = open_problem(path, Request("m32-uplink", None, settings, True))[1]
    return file.read(np.arange(file.draws))


def save(path, **arrays):
    with open(path, "wb") as file:
        match path.suffix.lower():
            case ".npy":
                np.save(file, *arrays.values())
            case ".npz":
                np.savez_compressed(file, **arrays)
            case ".mat":
                scipy.io.savemat(file, arrays)
    return path


def save_v73(path, **arrays):
    hdf5storage.savemat(str(path), arrays, store_python_metadata=False)
    return path


@pytest.mark.parametrize("name", ["h.npy", "h.npz", "h.mat", "Mesures à Orléans 2.MAT", "H.NPZ"])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda h: h.astype(">c16")])
def test_formats(tmp_path, name, form):
    h, gain = read(save(tmp_path / name, channel=form(H)))
    np.testing.assert_array_equal(h, H)
    np.testing.assert_allclose(gain, (abs(H) ** 2).mean(2))


@pytest.mark.parametrize("write", [save, save_v73])
def test_a_matlab_workspace(tmp_path, write):
    extras = {"M": np.array([[8.0]]), "note": "uplink", "options": {"seed": np.ones((1, 3))}}
    h, gain = read(write(tmp_path / "w.mat", H=H, gain=GAIN, **extras))
    np.testing.assert_array_equal(h, H)
    np.testing.assert_array_equal(gain, GAIN)


@pytest.mark.parametrize("dtype", ["int16", ">i4", "int64", "float16"])
def test_integers_and_half_precision(tmp_path, dtype):
    levels = np.round(2000 * H.real / abs(H).max())
    h, gain = read(save(tmp_path / "adc.npy", h=levels.astype(dtype)), snr_db=-30)
    np.testing.assert_array_equal(h, levels)
    np.testing.assert_allclose(gain, (levels**2).mean(2))


@pytest.mark.parametrize(
    "layout, array, gain",
    [
        ("sionna", H[..., None, None, None], GAIN),
        ("sionna", H, GAIN),
        (
            "(rrh antenna) draw user",
            H.transpose(1, 2, 0, 3).reshape(56, 3, 14),
            GAIN.swapaxes(0, 1),
        ),
        ("user antenna rrh draw", H.T, GAIN.T),
        ("draw user (antenna rrh)", H.transpose(0, 3, 2, 1).reshape(3, 14, 56), GAIN.mT),
    ],
)
def test_layouts(tmp_path, layout, array, gain):
    found = read(save(tmp_path / "h.mat", h=array, gain=gain), layout=layout, antennas=8)
    np.testing.assert_array_equal(found.h, H)
    np.testing.assert_array_equal(found.gain, GAIN)


def test_one_gain_matrix_serves_all_draws(tmp_path):
    h = H / np.sqrt(GAIN[:, :, None]) * np.sqrt(GAIN[0, :, None])
    path = save(tmp_path / "h.mat", h=h.transpose(1, 2, 0, 3).reshape(56, 3, 14), gain=GAIN[0])
    np.testing.assert_array_equal(
        read(path, layout="(rrh antenna) draw user", antennas=8).gain, GAIN[[0, 0, 0]]
    )


@pytest.mark.parametrize("write", [save, save_v73])
@pytest.mark.parametrize(
    "layout, kept, stored",
    [
        ("draw rrh antenna user", H[..., :1], H[..., 0]),
        ("draw rrh antenna user", H[:, :, :1, :1], H[:, :, 0, 0]),
        ("rrh antenna user draw", H[:1], H[0]),
        ("rrh antenna user", H[:1], H[0]),
        ("draw rrh user antenna", H[:, :, :1], H[:, :, 0]),
    ],
)
def test_dropped_trailing_axes(tmp_path, write, layout, kept, stored):
    np.testing.assert_array_equal(read(write(tmp_path / "h.mat", h=stored), layout=layout).h, kept)


def test_subcarriers_are_draws_of_one_drop(tmp_path):
    tones = np.stack([H, 3 * H], -1)[..., None, None, :]
    path = save(tmp_path / "h.npy", h=tones)
    h, gain = read(path, layout="sionna")
    np.testing.assert_array_equal(h[3], 3 * H[1])
    np.testing.assert_allclose(gain[2:4], [5 * (abs(H[1]) ** 2).mean(1)] * 2)
    results = cj.evaluate(plain.small(), "evd", channels=path, layout="sionna")
    drops = results.user_rates("evd").reshape(3, -1).mean(1)
    assert results.mean("evd").ci95 == pytest.approx(4.3027 * drops.std(ddof=1) / 3**0.5, rel=1e-3)
    assert results.about["channels"]["gain"] == "estimated"


def spoiled(value):
    h = H.copy()
    h[1, 2, 3, 4] = h[2, 0, 0, 0] = value
    return h


@pytest.mark.parametrize(
    "arrays, settings, message",
    [
        ({"h": 0 * H}, {}, "all zeros"),
        ({"h": H[:0]}, {}, "empty"),
        ({"h": spoiled(np.nan)}, {}, "NaN or infinite at draw 1, rrh 2, antenna 3, user 4"),
        ({"h": spoiled(np.inf)}, {}, "NaN or infinite at draw 1, rrh 2"),
        ({"h": np.array([H, None], object)}, {}, "Python objects"),
        ({"a": H, "b": H}, {}, r"--variable from a \[3, 7, 8, 14\], b \[3, 7, 8, 14\]"),
        ({"a": H}, {"variable": "b"}, "no array 'b'"),
        (
            {"h": H},
            {"cluster_size": 17},
            "--cluster_size=17, but h.npz has 7 radio heads; use 7 or fewer",
        ),
        ({"h": H}, {"dims": 9}, "has 8 antennas"),
        ({"h": H}, {"field": "real"}, "a file sets the field"),
        ({"h": H}, {"antennas": 4}, "--antennas=4"),
        ({"h": H[..., None].repeat(2, -1)}, {}, "name its 5 axes"),
        ({"h": H[..., None].repeat(2, -1)}, {"layout": "sionna"}, "name its 5 axes"),
        ({"h": H[0]}, {"layout": "cell-free-book"}, "--antennas"),
        ({"h": H}, {"layout": "draw ap antenna user"}, "unknown axis"),
        ({"h": H}, {"layout": "draw rrh user"}, "does not fit"),
        ({"h": H}, {"layout": "draw (rrh antenna user"}, "does not fit"),
        ({"h": H * 1e6}, {}, "lack path loss"),
        ({"h": H / np.sqrt(GAIN[:, :, None])}, {}, "lack path loss"),
        ({"h": H.mT}, {}, "axes look out of order"),
        ({"h": abs(H) ** 2}, {}, "powers instead of amplitudes"),
        ({"h": H, "gain": 10 * np.log10(GAIN)}, {}, "use --gain_db"),
        ({"h": H, "gain": GAIN * 1e9}, {}, "times the mean"),
        ({"h": H, "gain": GAIN[:, :5]}, {}, "must be real, with the axes"),
        ({"h": np.ones((1, 1, 1, 5000))}, {}, "the limit is 4,096.*--users=N"),
    ],
)
def test_bad_contents(tmp_path, arrays, settings, message):
    with pytest.raises(cj.InputError, match=message) as error:
        read(save(tmp_path / "h.npz", **arrays), **settings)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "name, write", [("h.npy", save), ("h.npz", save), ("h.mat", save), ("h.mat", save_v73)]
)
@pytest.mark.parametrize("kept", [0, 0.002, 0.6])
def test_truncated_files(tmp_path, name, write, kept):
    path = write(tmp_path / name, h=H)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(cj.InputError, match="cut short"):
        read(path)


def test_object_npy_is_never_unpickled(tmp_path):
    with pytest.raises(cj.InputError, match="Python objects"):
        read(save(tmp_path / "h.npy", h=np.array([{"h": H}])))


def test_settings_saved_beside_the_channels_are_passed_over(tmp_path):
    np.testing.assert_array_equal(read(save(tmp_path / "h.npz", H=H, about={"seed": 1})).h, H)
