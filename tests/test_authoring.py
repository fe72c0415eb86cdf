"""A stranger adds a plugin."""

import importlib
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import torch
from samples import offer, smoke

import armorbench
from armorbench import Defense, Detector, Registry, check_plugin, run
from armorbench_detectors.yolov3_r18 import ResNetYolo

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/plugins.md").read_text(), re.DOTALL)


def problems(name, registry):
    return " | ".join(check.problem for check in check_plugin(name, registry=registry) if check.problem)


def test_a_new_package_passes_its_own_tests_and_is_never_overwritten(cli, tmp_path):
    assert cli("plugin", "new", "my-defense")[0] == 0
    folder = tmp_path / "my-defense"
    ((name, module),) = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"][
        "armorbench"
    ].items()
    (info := folder / "src/mine-1.dist-info").mkdir()  # what pip would add; `.ci/run` really installs one
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[armorbench]\n{name} = {module}\n")
    environment = os.environ | {"PYTHONPATH": str(folder / "src")}
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, env=environment, capture_output=True)
    assert b"2 passed" in done.stdout
    for name, message in (("my-defense", "exists already"), ("armor", "is taken"), ("../up", "cannot be a name")):
        assert message in cli("plugin", "new", name)[2]


@pytest.mark.parametrize(("index", "name"), [*enumerate(["blur", "cutout", "faint", "grid"])])
def test_the_docs_example_keeps_the_contract_and_has_an_effect(tmp_path, monkeypatch, registry, index, name):
    (tmp_path / f"example_{name}.py").write_text(EXAMPLES[index])
    monkeypatch.syspath_prepend(tmp_path)
    registry.add(importlib.import_module(f"example_{name}"), name)
    assert problems(name, registry) == ""
    job = {"faint": {"attacks": name}, "grid": {"detector": name}}.get(name, {"defenses": f"fine-tune,{name}"})
    first, second = run(smoke(**{"defenses": "none,fine-tune", "attacks": "clean", **job}), registry=registry).cells[:2]
    assert first.conf != second.conf


def test_an_input_defense_takes_at_most_twelve_lines():
    assert len([line for line in EXAMPLES[0].splitlines() if line.strip()]) <= 12


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"preprocess": lambda self, images: images[..., :128, :128]}, r"returned \[2, 3, 128, 128\]"),
        ({"preprocess": lambda self, images: images * 255}, "not 0 to 1"),
        ({"preprocess": lambda self, images: images / images.amax()}, "divide by zero"),
        ({"preprocess": lambda self, images: images.numpy()}, "ndarray, not a tensor"),
        (
            {"preprocess": lambda self, images: images * (0.5 + os.urandom(2)[0] / 512) * (1 - os.urandom(1)[0] / 1e3)},
            "Two runs differ",
        ),
        ({"pre_process": lambda self, images: images}, "Did you mean 'preprocess'"),
        ({"builds_on": "finetune"}, "Did you mean 'fine-tune'"),
        ({"__annotations__": {"size": int}, "size": 3}, "add @dataclass"),
        ({"predict": lambda self, images, inner: inner(images)[1:]}, "for each frame"),
    ],
)
def test_the_check_explains_each_fault_of_a_defense(registry, members, message):
    assert re.search(message, problems("odd", offer(registry, "defense", "odd", type("Odd", (Defense,), members))))


def test_the_check_finds_a_detector_with_no_gradient_and_sets_the_exit_status(cli, registry, monkeypatch):
    class Detached(ResNetYolo):
        def forward(self, images):
            with torch.no_grad():
                return super().forward(images)

    registry = offer(registry, "detector", "odd", type("Odd", (Detector,), {"network": lambda self: Detached()}))
    monkeypatch.setattr(Registry, "discover", lambda: registry)
    status, out, _ = cli("plugin", "check", "odd")
    assert (status, out.count("FAIL"), "No gradient reaches the image" in out) == (1, 1, True)
    assert cli("plugin", "check", "lgs")[0] == 0


def test_the_package_ships_its_types():
    assert Path(armorbench.__file__).with_name("py.typed").is_file()
