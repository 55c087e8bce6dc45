"""The manual's Python examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import jax
import pytest

import cranjax as cj
from cranjax.cli import flags
from cranjax.core.loading import load
from cranjax.core.settings import View
from cranjax.evaluation.planning import Wanted
from cranjax.requests import Request

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "BUILD_NOTES.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    with jax.numpy_rank_promotion("allow"):  # as users have it
        exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), names)


def check_command(name, *words):
    """Every check that a command makes without its files."""
    own, given, _ = flags.parse(name, words)
    if name == "plot":
        return View(**given)
    if name == "plan":
        given |= {
            "bits": 8,
            "fronthaul_gbps": Wanted(fronthaul_gbps=given["fronthaul_gbps"]).fronthaul_gbps[0],
        }
    for value in own.values or [None]:
        settings = given | ({own.over: value} if own.over else {})
        has_file = bool(own.channels) or name == "inspect"
        request = Request(
            own.scenario, own.methods or own.method, settings, has_file, name == "train"
        )
        for entry in request.entries:
            if entry.is_built_in:
                its = {
                    k: v for k, v in entry.settings.items() if k not in request.scenario.per_entry
                }
                load(entry, request.system).replace(**its)


@pytest.mark.parametrize("word", ["--methods=nonsense", "--bits=banana", "--methods=evd:rounds=2"])
def test_the_check_refuses_a_wrong_command(word):
    with pytest.raises(cj.InputError):
        check_command("evaluate", word)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_commands_and_links(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for line in "\n".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if "cranjax" in words:
            check_command(*words[words.index("cranjax") + 1 :])
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
