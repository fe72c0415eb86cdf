import csv
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from samples import du_download, offer, smoke

from armorbench import Bench, Defense, Detections, Job, Results, Watcher, boxes, run, save
from armorbench.runner.store import Store


class Log(Watcher):
    def __init__(self):
        self.done = []

    def finished(self, label, seconds, seconds_left):
        self.done.append(label)


def numbers(results):
    return results.model_dump(include={"cells", "rows"})


def keys(job):
    return {task.label: task.key for task in Bench(job).goals()}


def test_shared_work_is_done_once_and_a_repeat_does_none(tmp_path):
    job, log = smoke(defenses="fine-tune,lgs", attacks="on-t,on-da"), Log()
    bench = Bench(job, store=Store(tmp_path), watcher=log)
    promised = [label for label, _ in bench.work_left()]
    first = bench.run()
    assert log.done == promised
    assert [label for label in log.done if "train " in label and "read" not in label] == ["train fine-tune"]
    assert [label for label in log.done if label.startswith("craft on")] == [
        "craft on-t",
        "craft on-da against fine-tune",
    ]
    again = Bench(job, store=Store(tmp_path), watcher=log)
    assert (again.work_left(), again.run().json_text(), log.done) == ([], first.json_text(), promised)


def test_a_cell_does_not_depend_on_what_else_runs_or_on_the_callers_random_state(tmp_path):
    alone = Bench(smoke(defenses="armor", attacks="on-da"), store=Store(tmp_path)).run()
    torch.manual_seed(99)
    before = torch.get_rng_state()
    together = run(smoke(defenses="fine-tune,armor", attacks="random,on-da"))
    assert together.cell("armor", "on-da") == alone.cell("armor", "on-da")
    assert torch.equal(torch.get_rng_state(), before)
    assert run(smoke(seed=1)).cell("armor", "on-da").conf != alone.cell("armor", "on-da").conf


def test_every_row_is_tested_on_the_same_draws():
    results = run(smoke(defenses="none,fine-tune", attacks="on-t"))
    first, second = (results.evidence(results.cell(row, "on-t")).frames[0].picture for row in ("none", "fine-tune"))
    assert torch.equal(first, second)


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"options": {"armor": {"lr": 0.5}}}, {"train fine-tune", "craft on-t"}),
        ({"options": {"on-t": {"tv": 1}}}, {"train fine-tune", "train armor"}),
        ({"patch_area": 0.2}, {"train fine-tune"}),
        ({"test_frames": 3}, {"train fine-tune", "train armor", "craft on-t", "craft on-da against armor"}),
        ({"seed": 1}, set()),
        ({"train_frames": 3}, set()),
        ({"detector": "yolo11n"}, set()),
    ],
)
def test_a_change_redoes_exactly_the_work_that_it_decides(change, kept):
    before, after = (keys(smoke(defenses="fine-tune,armor", attacks="on-t,on-da", **each)) for each in ({}, change))
    watched = {"train fine-tune", "train armor", "craft on-t", "craft on-da against armor", "score armor under on-da"}
    assert {label for label in watched if before[label] == after[label]} == kept


def test_editing_a_label_or_an_image_is_never_stale(tmp_path):
    def key(folder):
        return Bench(Job(site="du", options={"du": {"folder": folder}})).plans[0].train.key

    seen = {key(du_download(tmp_path))}
    label = next(path for path in sorted(tmp_path.glob("#sidestreet/patch_train/*/frame[5-9].txt")) if path.read_text())
    label.write_text(label.read_text() + "3 0.5 0.5 0.1 0.05\n")
    seen.add(key(tmp_path))
    Image.new("RGB", (256, 224)).save(tmp_path / "#sidestreet/patch_train/frame5.png")
    assert len(seen | {key(tmp_path)}) == 3


@pytest.mark.parametrize(
    ("row", "chain"),
    [
        ("armor+lgs", ["armor", "lgs"]),
        ("lgs+armor", ["lgs", "armor"]),
        ("pad+lgs", ["fine-tune", "pad", "lgs"]),
        ("none+lgs", ["none", "lgs"]),
    ],
)
def test_a_stack_trains_once(row, chain):
    assert [member.name for member in Bench(smoke(defenses=row)).plans[0].chain(row)] == chain


def test_a_defense_that_calls_any_patch_a_car_is_flagged(registry):
    clean = {}

    class Credulous(Defense):
        def predict(self, images, inner):
            found = inner(images)
            for index, image in enumerate(images):
                changed = (image != clean.setdefault(image[:, :1].sum().item(), image)).any(0)
                extra = boxes.around(changed.nonzero().flip(1)[::20].float(), torch.tensor([36.0, 17.0]))
                found[index] = Detections(
                    torch.cat([found[index].boxes, extra]), torch.cat([found[index].scores, torch.ones(len(extra))])
                )
            return found

    job = smoke(defenses="credulous,none", attacks="clean", split="validation")
    results = run(job, registry=offer(registry, "defense", "credulous", Credulous))
    assert results.row("credulous").decoy_rate > 0.7
    assert (results.row("credulous").flags, results.row("none").flags) == (["high-decoy-rate"], [])


def test_what_a_defense_blacks_out_is_measured(registry):
    class Curtain(Defense):
        def preprocess(self, images):
            images[..., : images.shape[3] // 4] = 0
            return images

    results = run(
        smoke(defenses="curtain,none", attacks="random"), registry=offer(registry, "defense", "curtain", Curtain)
    )
    assert results.cell("curtain", "clean").blacked_out == pytest.approx(0.25, abs=3e-3)
    assert 0 < results.cell("curtain", "random").mask_iou < 0.05
    assert (results.cell("none", "random").blacked_out, results.cell("none", "random").mask_iou) == (0, None)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_after_ctrl_c_and_a_kill_the_same_command_resumes_to_the_same_numbers(tmp_path, monkeypatch):
    expected = numbers(run(smoke(device="cpu")))
    monkeypatch.setenv("ARMORBENCH_CACHE", str(tmp_path / "store"))
    command = [sys.executable, "-m", "armorbench", "run", "--budget", "smoke", "--no-baseline", "--device", "cpu"]
    command += ["--set", "demo.streets=4", "--set", "demo.shots=2", "--json", "--out", tmp_path / "out"]

    def start():  # a shell ignores SIGINT in its background jobs, and children inherit that
        restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=restore)

    for after, stop, status in (("done: train armor", signal.SIGINT, 130), ("done: craft on-t", signal.SIGKILL, -9)):
        with start() as process:
            next(line for line in process.stderr if line.startswith(after))
            process.send_signal(stop)
            assert "Traceback" not in process.stderr.read()
        assert process.returncode == status
    out, err = start().communicate()
    assert "train armor" not in err
    assert numbers(Results.model_validate_json(out)) == expected


def test_the_folder_holds_json_csv_lossless_patches_and_pictures(tmp_path):
    results = run(smoke(baseline=True))
    save(results, tmp_path)
    stored = json.loads((tmp_path / "results.json").read_text())
    assert stored["schema"] == 1
    assert [(cell["defense"], cell["attack"]) for cell in stored["cells"]] == [
        (defense, attack) for defense in ("armor", "none") for attack in ("clean", "on-da")
    ]
    assert Results.load(tmp_path).cells == results.cells
    with (tmp_path / "results.csv").open() as file:
        assert [float(line["conf"]) for line in csv.DictReader(file)] == [cell.conf for cell in results.cells]
    cell = results.cell("armor", "on-da")
    pixels = torch.from_numpy(np.array(Image.open(tmp_path / cell.patch))).permute(2, 0, 1) / 255
    assert torch.equal(pixels, results.evidence(cell).patch.pixels)
    assert np.asarray(Image.open(tmp_path / cell.picture)).std() > 20


def test_saving_over_another_run_loses_nothing(tmp_path):
    def content(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    first, second = run(smoke(defenses="none", attacks="random")), run(smoke(defenses="none", attacks="on-t"))
    assert save(first, tmp_path) is save(first, tmp_path) is None
    before = content(tmp_path)
    (tmp_path / "pictures/mine.jpg").write_text("mine")
    assert content(save(second, tmp_path)) == before
    assert (tmp_path / "pictures/mine.jpg").read_text() == "mine"
    assert [path.name for path in (tmp_path / "patches").iterdir()] == ["none.on-t.png"]


def test_committed_results_open():
    files = list((Path(__file__).parents[1] / "benchmarks/results").rglob("results.json"))
    assert files
    for file in files:
        assert Results.load(file).model_dump(mode="json", exclude_unset=True) == json.loads(file.read_text())


def test_the_recorded_thread_count_is_that_of_the_stored_work(monkeypatch):
    first = run(smoke(defenses="none", attacks="clean", seed=41))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 7)
    again, more = (run(smoke(defenses="none", attacks=attack, seed=41)) for attack in ("clean", "random"))
    assert [each.setups[0].threads for each in (first, again, more)] == [1, 1, None]
