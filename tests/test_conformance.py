"""Every registered plugin, a stranger's too, goes through the real runner."""

import math

import pytest
from samples import checkpoint, du_download, smoke, tiny_darknet, write_export

from armorbench import Job, Registry, run
from armorbench_sites import Demo

PLUGINS = [(entry.kind, entry.name) for entry in Registry.discover().entries if entry.kind != "suite"]


def job_for(kind, name, request, folder):
    settings = {
        "defenses": "fine-tune",
        "attacks": "on-da",
        {"defense": "defenses", "attack": "attacks"}.get(kind, kind): name,
    }
    options = {}
    match name:
        case "madison" | "junkyard":
            request.getfixturevalue("real_data")
        case "du":
            options = {"folder": du_download(folder)}
        case "folder":
            options = {"path": write_export(folder)}
        case "yolov3":  # whose test weights are not trained, so it cannot be attacked
            options, settings["attacks"] = {"weights": tiny_darknet(folder).weights}, "clean"
        case "ultralytics":
            options = {"weights": checkpoint(folder / "best.pt")}
        case "file":
            from PIL import Image

            Image.fromarray(next(Demo().frames()).pixels()).save(folder / "patch.png")
            options = {"path": folder / "patch.png"}
        case "smoothing":
            options = {"samples": 3, "sigma": 0.05}
        case "pad-s":
            request.getfixturevalue("sam_weights")
            options = {"size": 128}
    if kind == "site" and name != "demo":
        return Job(**settings, budget="smoke", baseline=False, options={name: options})
    return smoke(**settings, options={name: options} if options else {})


@pytest.mark.parametrize(("kind", "name"), [plugin for plugin in PLUGINS if plugin != ("site", "aerial-cars")])
def test_the_plugin_gives_sound_scores(kind, name, request, tmp_path):
    results = run(job_for(kind, name, request, tmp_path))
    (row,) = results.rows
    assert (kind, name) in [(plugin["kind"], plugin["name"]) for plugin in results.setups[0].plugins]
    assert results.failures == []
    for cell in results.cells:
        assert cell.cars > 0
        assert all(0 <= score <= 1 for score in (cell.conf, cell.conf_std, cell.ap, cell.recall, cell.recall_at_half))
        assert (results.evidence(cell).patch is None) == (cell.attack == "clean")
    assert math.isclose(row.robust_recall, min(cell.recall for cell in results.cells))
    if name != "yolov3":
        assert results.cells[0].recall_at_half > 0.5


@pytest.mark.parametrize(("kind", "name"), PLUGINS)
def test_the_plugin_describes_itself(registry, kind, name):
    entry = registry.get(kind, name)
    assert 5 < len(entry.summary) < 120
    defaults = {option.name: option.default for option in entry.options.values() if not option.required}
    assert entry.with_defaults(defaults) == entry  # so its defaults pass its own checks
