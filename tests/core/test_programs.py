"""Programs that are kept on disk are found again, and only by the calls that they are for."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cranjax as cj
from cranjax.core import programs
from cranjax.core.method import Step, bind

TRACED = []


def scaled(weight, x, *, power):
    return weight * x**power


def shifted(weight, x, *, power):
    return weight + x**power


def applied(function, x, sign):
    TRACED.append(x.shape)
    return Step(sign * function(x), None)


@pytest.fixture
def fresh(tmp_path):
    """Gives `applied` as a new process would have it."""
    programs.keep_in(tmp_path)

    def again():
        programs._READY.clear()
        TRACED.clear()
        return programs.program("sign")(applied)

    yield again
    programs.keep_in(None)
    programs._READY.clear()


def test_only_an_equal_call_skips_tracing(fresh):
    x = np.float32([1, 2])
    assert fresh()(bind(scaled, 3.0, power=2), x, 1).design.tolist() == [3, 12] and TRACED
    assert fresh()(bind(scaled, 5.0, power=2), x + 1, 1).design.tolist() == [20, 45] and not TRACED
    for function, given, sign, expected in [
        (bind(scaled, 3.0, power=3), x, 1, [3, 24]),
        (bind(shifted, 3.0, power=2), x, 1, [4, 7]),
        (bind(scaled, 3.0, power=2), x, -1, [-3, -12]),
        (bind(scaled, 3.0, power=2), x[1:], 1, [12]),
    ]:
        assert fresh()(function, given, sign).design.tolist() == expected and TRACED


def uniform(keys):
    return jax.vmap(jax.random.uniform)(keys)


def test_keys_pass_through(fresh):
    keys = jax.random.split(jax.random.key(0), 2)
    for _ in range(2):
        drawn = fresh()(bind(uniform), keys, 1).design
    np.testing.assert_array_equal(drawn, uniform(keys))
    assert not TRACED


def test_a_damaged_file_or_new_source_is_traced_again(fresh, tmp_path, monkeypatch):
    call = bind(scaled, 3.0, power=2), jnp.ones(2), 1
    fresh()(*call)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:99])
    assert fresh()(*call).design.tolist() == [3, 3] and TRACED
    assert fresh()(*call) and not TRACED
    monkeypatch.setattr(programs, "_environment", lambda: "changed")
    assert fresh()(*call) and TRACED


def test_a_repeated_command_gives_the_same_files_and_sees_a_users_edit(launch, tmp_path):
    def rates(methods):
        sizes = "--rrhs=3", "--antennas=8", "--cluster_size=3", "--field=real", "--draws=2"
        process = launch("evaluate", *sizes, f"--methods={methods}", "--out=out", "--overwrite")
        assert "Saved in" in process.communicate(timeout=300)[0]
        assert (tmp_path / "out/cdf_users.png").read_bytes().startswith(b"\x89PNG")
        (found,) = cj.load_results(tmp_path / "out").rates.values()
        return found

    np.testing.assert_array_equal(rates("evd"), rates("evd"))
    source = "import jax.numpy as jnp\ndef pick(local, dims): return jnp.eye(8)[{}][:2]"
    found = []
    for order in ("::1", "::-1"):
        (tmp_path / "mine.py").write_text(source.format(order))
        found.append(rates("mine.py:pick"))
    assert abs(found[0] - found[1]).max() > 0.1
