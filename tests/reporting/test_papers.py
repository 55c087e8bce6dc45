"""Tables and plots as a paper needs them."""

import csv
from pathlib import Path

import pytest

import cranjax as cj
from cranjax.cli import commands
from tests import plain

SCENARIO = plain.small(field="real")
SMALL = [*plain.SMALL_FLAGS, "--field=real", "--draws=8"]


@pytest.fixture(scope="module")
def swept():
    return cj.sweep(SCENARIO, "evd,local-mmse", over="bits", values=[8, 4], draws=8)


def points(path):
    return list(csv.reader(Path(path).read_text().splitlines()))


def test_a_baseline_adds_paired_differences_and_the_latex_is_for_print(cli):
    assert (
        cli(
            "evaluate", *SMALL, "--methods=evd,local-mmse,uncompressed", "--baseline=evd", "--out=a"
        )[0]
        == 0
    )
    results, latex = cj.load_results("a"), Path("a/table.tex").read_text()
    figures, lead = results.methods["local-mmse"], results.difference("local-mmse", "evd")
    assert (figures["difference"], figures["difference_ci95"]) == pytest.approx(lead)
    assert rf"$\mathbf{{{lead.mean:+.3f}}} \pm {lead.ci95:.3f}$" in latex
    assert r"\toprule" in latex and "(bit/s/Hz)" in latex and "(ms)" not in latex
    assert "mathbf" not in next(
        line for line in latex.splitlines() if line.startswith("uncompressed")
    )
    assert "<h1>local-mmse gives the highest rate" in Path("a/report.html").read_text()
    Path("a/designs.npz").unlink()
    assert cli("plot", "a", "--timings", "--out=b")[0] == 0
    assert "(ms)" in Path("b/table.tex").read_text()
    assert "did you mean evd" in cli("evaluate", *SMALL, "--methods=evd", "--baseline=evf")[2]


def test_a_sweep_is_pivoted_and_a_reference_is_a_line_across_it(swept, tmp_path):
    reference = cj.evaluate(SCENARIO, "uncompressed", draws=8)
    rows = cj.plot([*swept, reference], tmp_path, baseline="uncompressed")
    head, *body = points(tmp_path / "sweep.csv")
    level = str(reference.mean("uncompressed").mean)
    assert head[1] == "Bits per real component of each dimension"
    assert [line[:3] for line in body[-2:]] == [["uncompressed*", x, level] for x in ("4.0", "8.0")]
    gap = swept[0].mean("evd").mean - reference.mean("uncompressed").mean
    assert rows[0].figures["difference"] == pytest.approx(gap)
    latex = (tmp_path / "table.tex").read_text().splitlines()
    assert r"Method & 8 & 4 \\" in latex and sum(line.startswith("evd &") for line in latex) == 1
    assert (
        "<h1>The highest rate is that of local-mmse at bits = 8"
        in (tmp_path / "report.html").read_text()
    )


def test_plot_chooses_methods_axes_and_labels(swept, tmp_path):
    view = {"x": "fronthaul_bit_per_s", "y": "rate_p5", "y_label": "Edge rate", "x_limits": (0, 1)}
    cj.plot(swept, tmp_path, methods=["evd"], labels=["Eigenvectors"], **view)
    head, *body = points(tmp_path / "sweep.csv")
    assert head[1:3] == ["Fronthaul load (Gbit/s)", "Edge rate"]
    for line, run in zip(body, swept[::-1], strict=True):
        figures = run.methods["evd"]
        assert line[0] == "Eigenvectors" and float(line[2]) == figures["rate_p5"]
        assert float(line[1]) == pytest.approx(figures["fronthaul_bit_per_s"] / 1e9)
    for wrong in ({"x": "bitz"}, {"methods": "svd"}, {"labels": "one"}, {"y_limits": "2,1"}):
        with pytest.raises(cj.InputError):
            cj.plot(swept, tmp_path / "no", **wrong)


def test_feedback_tables_give_the_share_served(tmp_path):
    cj.save(cj.evaluate("nine-cell", "best-user", cells=2, draws=8), tmp_path)
    latex = (tmp_path / "table.tex").read_text()
    assert (
        "Users served" in latex
        and "$\\mathbf" not in latex
        and "$25$" in latex
        and "5th" not in latex
    )


def test_a_stopped_sweep_keeps_and_draws_what_it_finished(cli, monkeypatch):
    run, done = commands._run, []

    def stop_at_the_third(comparison):
        done.append(comparison)
        if done[2:]:
            raise KeyboardInterrupt
        return run(comparison)

    monkeypatch.setattr(commands, "_run", stop_at_the_third)
    assert (
        cli("sweep", *SMALL, "--methods=evd", "--over=gap_db", "--values=0,3,6", "--out=s")[0]
        == 130
    )
    assert [line[1] for line in points("s/sweep.csv")[1:]] == ["0.0", "3.0"]


def test_help_shows_the_scenarios_defaults(cli):
    assert "block (10000)" in cli("evaluate", "--help")[1]
