from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cranjax as cj
from tests import plain

LINKS = ("uplink", "downlink")
FIELDS = ("real", "complex")
REFERENCE = np.load(Path(__file__).parents[1] / "data" / "rates.npz")


def rates(link, *args, **kwargs):
    return getattr(cj, f"{link}_rates")(*args, **kwargs)


def network(seed, field, rrhs=7, dims=2, users=10, peak_db=30, spread_db=40):
    rng = np.random.default_rng(seed)
    gain = 10 ** ((peak_db - spread_db * rng.random((2, rrhs, users))) / 10)
    return plain.gaussian(rng, (2, rrhs, dims, users), field) * np.sqrt(gain)[:, :, None], gain


def assert_close(ours, exact):
    assert abs(ours - exact).max() < 0.05
    assert abs((ours - exact).mean()) < 0.005


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("case", ["real_m32", "complex_m8", "umi"])
def test_stored_float64_rates(case, link):
    f, clusters = REFERENCE[f"{case}_f"], REFERENCE[f"{case}_clusters"]
    ours = rates(link, f, clusters, snr=REFERENCE[f"{link}_snr"], gap=REFERENCE["gap"])
    assert ours.dtype == np.float32
    assert_close(ours, REFERENCE[f"{case}_{link}_rates"])


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("size", [1, 2, 7, 13, 15, 17, 20, 21])
def test_every_cluster_size_on_urban_micro_channels(size, field):
    f = REFERENCE["umi_f"] if field == "complex" else REFERENCE["umi_f"].real
    clusters = plain.clusters((abs(f) ** 2).sum(2), size)
    for link in LINKS:
        snr = float(REFERENCE[f"{link}_snr"])
        assert_close(rates(link, f, clusters, snr=snr), plain.rates(f, clusters, link, snr))


@settings(max_examples=16)
@given(
    st.integers(0, 999), st.sampled_from(FIELDS), st.sampled_from(LINKS), st.integers(1, 9),
    st.integers(1, 3), st.integers(1, 12), st.floats(0, 1), st.floats(-20, 55), st.floats(0, 120),
)  # fmt: skip
def test_any_size_and_spread(seed, field, link, rrhs, dims, users, share, peak_db, spread_db):
    f, gain = network(seed, field, rrhs, dims, users, peak_db, spread_db)
    clusters = plain.clusters(gain, max(1, round(share * rrhs)))
    assert_close(rates(link, plain.single(f), clusters, snr=1.0), plain.rates(f, clusters, link))


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("size", [2, 6, 7])
def test_degenerate_channels(link, size):
    f, gain = network(0, "complex")
    f, clusters = np.repeat(f[:1], 6, 0), np.repeat(plain.clusters(gain[:1], size), 6, 0)
    f[0, :, :, 3] = 0  # a silent user
    f[1, 2] = 0  # a deaf radio head
    f[2, :, :, 1] = f[2, :, :, 0]  # twins
    f[3, 4, 1] = 2 * f[3, 4, 0]  # rank 1
    f[4, clusters[4, 5], :, 5] = 0  # heard only outside its cluster
    f[5, :, :, 0] *= 1e-8  # far below the noise, but its beam still interferes
    ours = rates(link, plain.single(f), clusters, snr=1.0)
    assert_close(ours, plain.rates(f, clusters, link))
    assert ours[0, 3] == 0 and ours[4, 5] == 0
    assert np.isfinite(cj.ascent_f(plain.single(f), clusters, link=link, snr=1.0)).all()


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    "field, rrhs, size", [("real", 7, 6), ("complex", 7, 6), ("complex", 7, 2), ("real", 25, 20)]
)
def test_ascent_matches_finite_differences(link, field, rrhs, size):
    f, gain = network(1, field, rrhs, users=2 * rrhs - 4)
    clusters = plain.clusters(gain, size)
    direction = plain.gaussian(np.random.default_rng(2), f.shape, field)
    above, below = (
        plain.rates(f + t * direction, clusters, link, gap=4).sum() for t in (1e-5, -1e-5)
    )
    ascent = cj.ascent_f(plain.single(f), clusters, link=link, snr=1.0, gap=4.0)
    assert np.vdot(ascent, direction).real == pytest.approx((above - below) / 2e-5, rel=2e-3)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("field, rrhs", [("real", 3), ("complex", 5)])  # shared, and per user
def test_second_derivatives_and_float64(link, field, rrhs):
    f, gain = network(3, field, rrhs, users=4, peak_db=10, spread_db=20)
    clusters, v = plain.clusters(gain, 2), plain.gaussian(np.random.default_rng(4), f.shape, field)
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda f: rates(link, f, clusters, snr=1.0).sum()))
        expected = (gradient(f + 1e-6 * v) - gradient(f - 1e-6 * v)) / 2e-6
        for curvature in (jax.jvp(gradient, (f,), (v,))[1], jax.vjp(gradient, f)[1](v)[0]):
            assert curvature.dtype == f.dtype
            np.testing.assert_allclose(curvature, expected, atol=1e-6)


@pytest.mark.parametrize(
    "field, rrhs, dims, size", [("real", 7, 2, 3), ("complex", 40, 2, 1), ("complex", 6, 25, 2)]
)
def test_a_hard_draw_is_mended_and_changes_no_other(field, rrhs, dims, size):
    """With few users, Cholesky is accurate at 0 dB, rough at 30 dB, and useless at 55 dB."""
    f, gain = network(7, field, rrhs, dims, users=3, peak_db=0, spread_db=50)
    f[..., 0] = plain.gaussian(np.random.default_rng(8), f.shape[:-1], field)
    f = f[:1] * 10 ** (np.array([0, 20, 30, 40, 55])[:, None, None, None] / 20)
    clusters = plain.clusters(gain[:1], size)
    ours = cj.downlink_rates(plain.single(f), clusters, snr=1.0)
    exact = plain.rates(f, clusters.repeat(5, 0), "downlink")
    np.testing.assert_allclose(ours, exact, atol=3e-3)
    easy = cj.downlink_rates(plain.single(f[[0] * 5]), clusters, snr=1.0)
    np.testing.assert_array_equal(ours[0], easy[0])


@pytest.mark.parametrize("link", LINKS)
def test_ascent_in_w_and_invariances(link):
    scenario, rng = plain.small(link), np.random.default_rng(5)
    h, gain = plain.drawn(scenario, 2)

    def through_evd(h, gain, snr):
        f = cj.effective_channel(cj.evd(plain.single(h), 2), plain.single(h))
        return rates(link, f, cj.user_centric_clusters(gain, 6), snr=snr, gap=scenario.gap)

    base, order = through_evd(h, gain, scenario.snr), rng.permutation(14)
    rotations = np.linalg.qr(plain.gaussian(rng, (7, 8, 8), "complex"))[0]
    assert_close(through_evd(rotations @ h, gain, scenario.snr), base)
    assert_close(through_evd(h[..., order], gain[..., order], scenario.snr), base[:, order])
    for scale in (1e-13, 1e6):
        assert_close(through_evd(scale * h, gain, scenario.snr / scale**2), base)

    w, clusters = np.asarray(cj.evd(h, 2), complex), plain.clusters(gain, 6)
    step = plain.gaussian(rng, w.shape, "complex")
    above, below = (
        plain.rates((w + t * step) @ h, clusters, link, scenario.snr) for t in (1e-7, -1e-7)
    )
    ascent = cj.ascent_w(w, h, clusters, link=link, snr=scenario.snr)
    assert np.vdot(ascent, step).real == pytest.approx((above - below).sum() / 2e-7, rel=5e-3)


def test_beamformers_and_batch_axes():
    f, gain = network(6, "complex")
    clusters = plain.clusters(gain, 6)
    ours = cj.beamformers(f[0], clusters[0], snr=1.0)
    np.testing.assert_allclose(ours.reshape(14, 10), plain.beams(f[0], clusters[0]), atol=1e-4)
    nested = cj.uplink_rates(np.stack([f] * 3), clusters, snr=1.0)
    mapped = jax.vmap(lambda f, c: cj.uplink_rates(f, c, snr=1.0))(f, clusters)
    assert nested.shape == (3, 2, 10)
    np.testing.assert_allclose(nested[2], mapped, atol=1e-4)
    with pytest.raises(cj.InputError, match="must be"):
        cj.uplink_rates(f, clusters[:, :5], snr=1.0)


def test_clusters_are_strongest_first():
    gain = jnp.array([[1.0, 5.0], [3.0, 4.0], [2.0, 6.0]])
    assert cj.user_centric_clusters(gain, 2).tolist() == [[1, 2], [2, 0]]


def test_agrees_with_sionna():
    mimo = pytest.importorskip("sionna.phy.mimo")
    torch = pytest.importorskip("torch")
    scenario = plain.small(antennas=4, dims=4, cluster_size=7)
    h, gain = plain.drawn(scenario, 2)
    stacked = torch.from_numpy(h.reshape(2, 28, 14) * scenario.snr**0.5)
    noise = torch.eye(28, dtype=stacked.dtype).expand(2, 28, 28)
    sinr = 1 / mimo.lmmse_equalizer(stacked[..., 0], stacked, noise, precision="double")[1].numpy()
    ours = cj.uplink_rates(
        cj.effective_channel(cj.evd(h, 4), h), plain.clusters(gain, 7), snr=scenario.snr
    )
    print("largest difference in bit/s/Hz:", abs(ours - np.log2(1 + sinr)).max())
    np.testing.assert_allclose(ours, np.log2(1 + sinr), atol=1e-3)


@pytest.mark.parametrize("size", [2, 6])
@pytest.mark.parametrize("link", LINKS)
def test_the_kernels_promote_no_type(link, size):
    """Strict promotion forbids real times complex too, so only the real field can be held to it."""
    f, gain = network(0, "real")
    with jax.enable_x64(True), jax.numpy_dtype_promotion("strict"):
        ascent = cj.Link(link).ascent(jnp.float32(f[0]), jnp.int32(plain.clusters(gain[0], size)))
    assert ascent.dtype == jnp.float32


def test_the_tests_check_shapes():
    with pytest.raises(TypeError, match="clusters"):
        cj.Link("uplink").rates(jnp.ones((3, 2, 4)), jnp.zeros((5, 2), int))
