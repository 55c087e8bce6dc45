import sys

import pytest

from cranjax.reporting import painter
from cranjax.reporting.chart import Chart, Series


@pytest.mark.skipif(sys.platform != "linux", reason="commands start it only there")
def test_the_painter_draws_each_request_and_its_death_costs_nothing(monkeypatch):
    monkeypatch.setattr(painter, "_children", [])
    charts = [[Chart(f"c{n}", "x", "y", [Series("a", "", [0, 1], [0, n])])] for n in (1, 2)]
    here = [painter.pictures(given) for given in charts]
    painter.start()
    (child,) = painter._children
    for given, expected in zip(charts, here, strict=True):
        name = f"{given[0].name}.png"
        assert painter.pictures(given)[name] == expected[name] and painter._children == [child]
    child.kill()
    child.wait()
    assert painter.pictures(charts[0])["c1.png"] == here[0]["c1.png"]
