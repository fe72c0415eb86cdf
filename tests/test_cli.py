import json
import subprocess
import sys

import pytest
from samples import SMOKE


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "armorbench", "run", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--defense" in done.stdout
    assert not imported & {"torch", "numpy"}


def test_a_repeat_imports_no_model_library(cli, tmp_path):
    cli("run", *SMOKE)
    command = [sys.executable, "-X", "importtime", "-m", "armorbench", "run", *SMOKE]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()} & {"torchvision", "ultralytics"}
    assert len(list((tmp_path / "runs").iterdir())) == 1


def test_the_main_job_prints_its_matrix_beside_the_undefended_detector(cli):
    status, out, err = cli("run", "--defense", "armor", "--attack", "on-da", *SMOKE)
    assert status == 0
    assert "demo (synthetic)" in out
    assert all(word in out for word in ("armor", "none", "clean", "on-da", "Conf", "AP", "robust", "decoy"))
    assert "Saved in runs" in err


def test_json_is_what_the_folder_holds(cli, tmp_path):
    _, out, _ = cli("run", *SMOKE, "--defense", "none, fine-tune", "--defense", "none", "--json", "--out", "a [b] ü")
    assert out == (tmp_path / "a [b] ü/results.json").read_text()
    results = json.loads(out)
    assert [row["defense"] for row in results["rows"]] == ["none", "fine-tune"]
    assert results["cells"][0].keys() >= {
        "site",
        "detector",
        "seed",
        "conf",
        "conf_std",
        "ap",
        "recall",
        "recall_at_half",
    }
    assert results["rows"][0].keys() >= {
        "threshold",
        "clean_recall",
        "robust_recall",
        "interval",
        "decoy_rate",
        "flags",
    }


def test_a_dry_run_lists_the_work_and_does_none(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ARMORBENCH_CACHE", str(tmp_path / "store"))
    status, out, _ = cli("run", "--dry-run")
    assert status == 0
    assert all(text in out for text in ("train armor", "craft on-t", "craft on-da against armor", "tasks left, about"))
    assert json.loads(cli("run", "--dry-run", "--json")[1])["seconds"] > 10
    assert list(tmp_path.iterdir()) == []


def test_all_leaves_out_what_cannot_run_and_says_so(cli):
    status, out, err = cli("run", "--attack", "all", "--dry-run")
    assert status == 0
    assert "craft off-da" in out
    assert "leaves out the attack 'file'" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --defense armour", "Did you mean 'armor'?"),
        ("run --defense armor+sheild", "Did you mean 'shield'?"),
        ("run --attack ON-DA", "Did you mean 'on-da'?"),
        ("run --site maddison", "Did you mean 'madison'?"),
        ("run --detector yolo11", "Did you mean 'yolo11n'?"),
        ("run --budget standrd", "Did you mean 'standard'?"),
        ("run --suite table1", "Did you mean 'table-1'?"),
        ("run --condition wether", "Did you mean 'weather'?"),
        ("run --set armor.hybird=1", "Did you mean 'hybrid'?"),
        ("run --set amor.lr=1", "Did you mean 'armor'?"),
        ("run --set shield.vaccinate=true", "not in this run"),
        ("run --set armor.lr=fast", "armor.lr cannot be 'fast'"),
        ("run --set armor.lr=-1", "greater than 0"),
        ("run --set lr=1", "NAME.OPTION=VALUE"),
        ("run --patch-area 30", "patch area cannot be 30"),
        ("run --patch-area nan", "patch area cannot be nan"),
        ("run --test-frames 0", "test frames cannot be 0"),
        ("run --defense ,", "defenses cannot be"),
        ("run --device tpu", "not available"),
        ("run --detector yolov3", "needs --set yolov3.weights"),
        ("run --detector missing.weights", "missing.weights is not a file"),
        ("run --detector model.onnx", "No detector reads"),
        ("run --attack file --set file.path=missing.png", "missing.png is not a file"),
        ("run --suite missing.toml", "missing.toml"),
        ("run --out taken/results", "Cannot write"),
        ("data fetch madsion", "Did you mean 'madison'?"),
        ("data fetch demo", "nothing to download"),
        ("pretrain --to new.safetensors", "armorbench data fetch aerial-cars"),
        ("print taken --to new.pdf", "cannot read this image"),
        ("physical here there", "is not a folder"),
    ],
)
def test_a_mistake_gets_its_cause_before_any_work(cli, tmp_path, arguments, message):
    (tmp_path / "taken").write_text("a file")
    status, out, err = cli(*arguments.split())
    assert (status, out) == (1, "")
    assert message in err
    assert "done:" not in err
