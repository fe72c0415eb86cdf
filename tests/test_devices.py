import pytest
import torch
from samples import smoke

from armorbench import ArmorbenchError, MaskBackground, RandomPatches, run, weather
from armorbench.data.crops import sample_crops
from armorbench.devices import mixed_precision, pick_device
from armorbench.network import freeze
from armorbench.patches import losses
from armorbench.patches.render import apply_patch
from armorbench.training.steps import vary_camera
from armorbench_detectors import Yolo11n, YoloV3R18

shipped = pytest.mark.parametrize("detector", [YoloV3R18, Yolo11n])


def test_cuda_is_chosen_when_present_and_refused_when_not(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [str(pick_device(name)) for name in (None, "cuda", "cuda:1", "CPU")] == ["cuda:0", "cuda:0", "cuda:1", "cpu"]
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert str(pick_device()) == "cpu"
    with pytest.raises(ArmorbenchError, match="'cuda' is not available"):
        pick_device("cuda")


@shipped
@pytest.mark.parametrize("placement", ["on", "off"])
def test_a_crafting_step_stays_on_the_device_and_reads_nothing_back(frames, geometry, detector, placement):
    """Tensors on `meta` hold no data, so reading one back or mixing in a CPU tensor raises, as it would on a GPU."""
    meta = torch.device("meta")
    pixels = torch.rand(geometry.shape(placement), device=meta, requires_grad=True)
    batch = apply_patch(sample_crops(frames.to(meta), 4, jitter=8), pixels, geometry, placement)
    candidates = freeze(detector().network(), meta)(MaskBackground(0.5)(batch).images)
    sum(objective(candidates, batch.cars) for objective in (losses.largest_logit, losses.mean_logit)).backward()
    assert pixels.grad.device == meta


def test_a_training_step_stays_on_the_device_and_reads_nothing_back(frames, geometry):
    meta = torch.device("meta")
    batch, network = sample_crops(frames.to(meta), 48, jitter=30), YoloV3R18().network().to(meta)
    for step in (RandomPatches(geometry), weather, vary_camera, MaskBackground()):
        batch = step(batch)
    network.loss(batch.targets()).backward()
    assert all(parameter.grad.device == meta for parameter in network.parameters())


@shipped
def test_mixed_precision_gives_the_patch_the_gradient_of_float32(frames, geometry, detector):
    cpu, pixels = torch.device("cpu"), torch.rand(geometry.shape(), requires_grad=True)
    network, batch = (
        freeze(detector().network(), cpu),
        apply_patch(sample_crops(frames, 16, jitter=8), pixels, geometry),
    )

    def gradient():
        loss = losses.largest_logit(network(batch.images), batch.cars[batch.visible() == 1])
        return torch.autograd.grad(loss, pixels, retain_graph=True)[0].flatten()

    with mixed_precision(cpu):
        fast = gradient()
    assert torch.cosine_similarity(fast, gradient(), dim=0) > 0.8


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("detector", ["yolov3-r18", "yolo11n"])
def test_a_gpu_scores_as_the_cpu_does(detector):
    settings = {
        "detector": detector,
        "defenses": "none,armor,smoothing,pad,shield,lgs,fnc",
        "attacks": "random,on-da,off-t",
    }
    cpu, gpu = (run(smoke(**settings, device=device)) for device in ("cpu", "cuda"))
    assert gpu.setups[0].device == "cuda"
    for attack in ("clean", "random"):
        assert gpu.cell("none", attack).conf == pytest.approx(cpu.cell("none", attack).conf, abs=0.01)
    assert gpu.cell("none", "on-da").conf < gpu.cell("none", "random").conf
