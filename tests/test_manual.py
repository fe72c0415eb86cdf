"""Every `armorbench` command in the manual runs: at the smoke budget, with generated stand-ins for its files."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image
from samples import SMOKE, checkpoint, du_download, smoke, tiny_darknet, write_export

from armorbench import run, save

ROOT = Path(__file__).parents[1]
# Downloads and whole suites have their own tests, and .ci/run installs a new plugin and runs it.
ELSEWHERE = re.compile("data fetch|my-defense|NAME|leaderboard --out")


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    found = re.findall(r"(?:^ *|/)armorbench ([^&#\n]*)", "".join(blocks), re.MULTILINE)
    return [each for each in found if not ELSEWHERE.search(each)]


PAGES = [page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]) if commands(page)]


def darknet(path):
    files = tiny_darknet(path.parent)
    files.cfg.rename(path.with_suffix(".cfg"))
    files.weights.rename(path)


def photographs(path):
    for kind in ("clean", "patched"):
        for label in write_export(path / kind).glob("labels/*.txt"):
            label.write_text(label.read_text().partition("\n")[2])  # only the cars


STAND_INS = {
    "my-export": write_export,
    "best.pt": checkpoint,
    "new-frames": lambda path: shutil.copytree("my-export/images", path),
    "mine.png": lambda path: Image.new("RGB", (25, 20), "red").save(path),
    "photos": photographs,
    "DOWNLOAD": du_download,
    "model.weights": darknet,
    "runs/first": lambda path: save(run(smoke()), path),
    "runs/mine": lambda path: save(run(smoke()), path),
    "benchmarks/results": lambda path: shutil.copytree(ROOT / path / "leaderboard", path / "leaderboard"),
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_run(page, cli):
    for command in commands(page):
        for name, make in STAND_INS.items():
            if name in command.partition("--out")[0] and not Path(name).exists():
                make(Path(name))
        command = command.replace("--suite du", "--suite du --detector yolov3-r18 --defense armor --attack on-t")
        words = shlex.split(re.sub(r"--set yolov3.weights=\S+|--scheduler \S+|--device all", "", command))
        if words[0] in ("run", "manifold", "physical"):
            own_site = "my-export" in command or "--suite du" in command
            words += SMOKE[:2] if own_site else [*SMOKE, "--site", "demo"]
        if words[0] == "manifold":
            words += ["--test-frames", 12, "--set", "demo.shots=4"]
        if "model.weights" in command:
            words += ["--attack", "clean"]  # its weights find no cars
        status, _, errors = cli(*words)
        assert status == 0, (command, errors)
