import importlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest
from samples import offer, smoke

from armorbench import ArmorbenchError, Bench, Defense, Registry, run

PLUGIN = '''
from dataclasses import dataclass
import armorbench
from {module}_factor import FACTOR

print("a plugin that chatters")

@dataclass(frozen=True)
class Dim(armorbench.Defense):
    """Dims [bold]the[/bold] frame."""
    gain: float = 1.0
    def preprocess(self, images):
        return images * FACTOR * self.gain

@armorbench.hookimpl
def register_defenses(register):
    register("{name}", Dim)
'''


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a distribution as pip would, with an entry point in the `armorbench` group."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def lay_out(module, source=PLUGIN, name="dim"):
        (tmp_path / f"{module}.py").write_text(source.format(module=module, name=name))
        (tmp_path / f"{module}_factor.py").write_text("FACTOR = 0.9\n")
        info = tmp_path / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[armorbench]\nplugin = {module}\n")
        importlib.invalidate_caches()

    yield lay_out
    for name in [name for name in sys.modules if name.startswith("stranger")]:
        del sys.modules[name]


def test_a_strangers_plugin_is_listed_with_its_package_summary_and_options(install, cli):
    install("stranger")
    listed = {plugin["name"]: plugin for plugin in json.loads(cli("list", "--json")[1])["plugins"]}
    assert listed["dim"] == {
        "kind": "defense",
        "name": "dim",
        "package": "stranger",
        "summary": "Dims [bold]the[/bold] frame.",
        "options": [{"name": "gain", "type": "float", "required": False, "default": 1.0}],
    }
    assert listed["armor"]["package"] == "armorbench"
    assert "synthetic" in listed["demo"]["summary"].lower()
    assert "Dims [bold]the[/bold] frame." in cli("list")[1]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_module", "no_such_module"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(2)", "SystemExit"),
        (PLUGIN + "    raise ValueError('half way')", "half way"),
        (PLUGIN.replace("register_defenses", "register_defences"), "register_defences"),
        (PLUGIN.replace("@armorbench.hookimpl", ""), "hookimpl"),
        (PLUGIN.replace("armorbench.Defense", "object"), "subclass of armorbench.Defense"),
        (PLUGIN.replace("{name}", "../=dim"), "cannot be a name"),
    ],
    ids=["import", "syntax", "exit", "raises", "hook name", "no marker", "class", "name"],
)
def test_a_broken_plugin_is_reported_and_the_rest_work(install, cli, source, cause):
    install("stranger", source)
    status, out, err = cli("list")
    assert status == 0
    assert "package 'stranger' did not load" in err
    assert cause in err
    assert "armor" in out
    assert "dim" not in Registry.discover().names("defense")


def test_a_duplicate_name_is_an_error_naming_both_packages(install, cli):
    install("stranger", name="armor")
    for command in (["list"], ["run", "--defense", "armor"], ["run", "--defense", "all"]):
        status, _, err = cli(*command)
        assert status == 1
        assert "Error: The defense 'armor' is registered by both 'armorbench' and 'stranger'" in err
    assert cli("run", "--defense", "none", "--dry-run")[0] == 0


def test_a_new_plugin_computes_only_its_own_row_and_an_edit_is_never_stale(install, tmp_path):
    def left():
        return [label for label, _ in Bench(smoke(defenses="none,dim", attacks="random")).work_left()]

    run(smoke(defenses="none", attacks="random"))
    install("stranger")
    assert left()
    assert all(label.startswith("score dim") for label in left())
    run(smoke(defenses="dim", attacks="random"))

    def edit(text, restart):
        (tmp_path / "stranger_factor.py").write_text(text)
        for name in ("stranger", "stranger_factor") * restart:
            del sys.modules[name]

    edit("FACTOR = 0.9  # only a comment\n", restart=True)
    assert not left()
    edit("FACTOR = 0.5\n", restart=False)
    before = run(smoke(defenses="dim", attacks="on-t"))  # the old code still runs, and must not be stored as the new
    edit("FACTOR = 0.5\n", restart=True)
    assert "score dim under clean" in left()
    assert run(smoke(defenses="dim", attacks="on-t")).cell("dim", "on-t").conf != before.cell("dim", "on-t").conf


@dataclass(frozen=True)
class Knobs(Defense):
    number: float = 1.0
    count: int | None = 3
    flag: bool = False
    text: str = ""
    mode: Literal["none", "some"] = "some"
    levels: tuple[int, ...] = ()
    file: Path | None = None


@pytest.mark.parametrize(
    ("option", "typed", "value"),
    [
        ("number", "1e-3", 0.001),
        ("number", ".5", 0.5),
        ("count", "None", None),
        ("flag", "True", True),
        ("flag", "off", False),
        ("text", "1,2", "1,2"),
        ("text", "007", "007"),
        ("mode", "none", "none"),
        ("levels", "20, 40", (20, 40)),
        ("levels", "[20,40]", (20, 40)),
        ("levels", "20", (20,)),
        ("file", "a, b.png", Path("a, b.png")),
    ],
)
def test_options_are_read_as_people_type_them(registry, option, typed, value):
    plugin = offer(registry, "defense", "knobs", Knobs).get("defense", "knobs").with_defaults({option: typed}).build()
    assert getattr(plugin, option) == value


@pytest.mark.parametrize(("option", "typed"), [("number", "nan"), ("number", "0,5"), ("count", "1.5"), ("mode", "all")])
def test_a_bad_option_value_is_refused(registry, option, typed):
    with pytest.raises(ArmorbenchError, match=f"knobs.{option} cannot be '{typed}'"):
        offer(registry, "defense", "knobs", Knobs).get("defense", "knobs").with_defaults({option: typed})
