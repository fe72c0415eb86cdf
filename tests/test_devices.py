from functools import partial

import pytest
import torch
from samples import smoke
from torch.utils._python_dispatch import TorchDispatchMode

from armorbench import ArmorbenchError, Descent, Effort, Pipeline, Scene, run
from armorbench.data.crops import sample_crops
from armorbench.devices import mixed_precision, pick_device
from armorbench.network import for_crafting, freeze
from armorbench.patches import losses
from armorbench.patches.render import apply_patch
from armorbench.training.loop import train
from armorbench_defenses import Hardened
from armorbench_detectors import Yolo11n, YoloV3R18

shipped = pytest.mark.parametrize("detector", [YoloV3R18, Yolo11n])
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_cuda_is_chosen_when_present_and_refused_when_not(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [str(pick_device(name)) for name in (None, "cuda", "cuda:1", "CPU")] == ["cuda:0", "cuda:0", "cuda:1", "cpu"]
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert str(pick_device()) == "cpu"
    with pytest.raises(ArmorbenchError, match="'cuda' is not available"):
        pick_device("cuda")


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


@needs_gpu
@pytest.mark.parametrize("detector", ["yolov3-r18", "yolo11n"])
def test_a_gpu_scores_as_the_cpu_does(detector):
    settings = {
        "detector": detector,
        "defenses": "none,armor,hardened,smoothing,pad,shield,lgs,fnc",
        "attacks": "random,on-da,off-t,adaptive",
    }
    cpu, gpu = (run(smoke(**settings, device=device)) for device in ("cpu", "cuda"))
    assert gpu.setups[0].device == "cuda"
    for attack in ("clean", "random"):
        assert gpu.cell("none", attack).conf == pytest.approx(cpu.cell("none", attack).conf, abs=0.01)
    assert gpu.cell("none", "on-da").conf < gpu.cell("none", "random").conf


class NoWaiting(TorchDispatchMode):
    """Fails on copies that would make the CPU wait for a GPU.

    Tensors on `meta` hold no data, so reading one back or mixing in a CPU tensor raises too, as it would on a GPU.
    """

    def __torch_dispatch__(self, function, types, arguments=(), named=None):
        named, result = named or {}, function(*arguments, **named or {})
        if function is torch.ops.aten._to_copy.default and arguments[0].device != result.device:
            assert named.get("non_blocking"), "a blocking copy"
        if function in (torch.ops.aten.index.Tensor, torch.ops.aten.index_put_.default) and arguments[0].is_meta:
            assert all(index is None or index.is_meta for index in arguments[1]), "an index that is copied on the spot"
        return result


def test_the_check_for_waiting_can_fail():
    with NoWaiting(), pytest.raises(AssertionError, match="a blocking copy"):
        torch.zeros(3).to("meta")


@shipped
@pytest.mark.parametrize(("placement", "transform"), [("on", None), ("off", None), ("end", torch.sqrt)])
def test_crafting_several_patches_never_waits_for_the_device(frames, geometry, detector, placement, transform):
    meta = torch.device("meta")
    network = freeze(detector().network(), meta)
    scene = Scene(frames=frames.to(meta), geometry=geometry, placement=placement, network=network, transform=transform)
    objectives = [losses.largest_logit, losses.each_car, losses.spoiled_box]
    descent = Descent(scene, torch.rand(3, *geometry.shape(placement)), objectives)
    with NoWaiting():
        assert list(descent.steps(frames.cars, Effort(1, 2), partial(torch.optim.SGD, lr=1))) == [1]


@pytest.mark.parametrize("defense", ["fine-tune", "armor", "patch-at", "hardened"])
def test_training_never_waits_for_the_device(frames, geometry, registry, defense):
    meta = torch.device("meta")
    network, on_device = YoloV3R18().network().to(meta), frames.to(meta)
    steps = registry.get("defense", defense).build().recipe(geometry)[-1].steps
    with NoWaiting():
        for _ in range(2):
            batch = sample_crops(on_device, 24, jitter=30)
            for step in steps:
                batch = step(batch)
            network.loss(batch.targets()).backward()
    assert all(parameter.grad.device == meta for parameter in network.parameters())


def small_memory(network, most):
    def refuse(_, inputs):
        if len(inputs[0]) > most:
            raise torch.OutOfMemoryError

    network.backbone.conv1.register_forward_pre_hook(refuse)
    return network


def crafted_gradient(frames, geometry, network, objectives):
    torch.manual_seed(1)
    scene = Scene(frames=frames, geometry=geometry, placement="on", network=network)
    descent = Descent(scene, torch.rand(2, *geometry.shape()), objectives)
    next(descent.steps(frames.cars, Effort(1, 6), partial(torch.optim.SGD, lr=1)))
    return descent.pixels.grad.flatten(1)


def test_a_batch_that_does_not_fit_is_taken_in_parts_with_the_same_result(frames, geometry):
    whole, tight = (small_memory(freeze(YoloV3R18().network(), torch.device("cpu")), most) for most in (99, 3))
    gradients = [crafted_gradient(frames, geometry, each, [losses.largest_logit] * 2) for each in (whole, tight)]
    assert torch.cosine_similarity(*gradients).min() > 0.98
    images = sample_crops(frames, 8, jitter=8).images
    for ours, theirs in zip(Pipeline(tight)(images), Pipeline(whole)(images), strict=True):
        torch.testing.assert_close(ours.scores[:2], theirs.scores[:2], atol=1e-4, rtol=0)
    network = small_memory(YoloV3R18().network(), 3)
    before = network.output8.weight.clone()
    train(network, frames, Hardened().recipe(geometry), Effort(2, 8))
    assert not torch.equal(network.output8.weight, before)


def test_patches_in_one_batch_do_not_disturb_each_other(frames, geometry):
    network = freeze(YoloV3R18().network(), torch.device("cpu"))
    first, second = (
        crafted_gradient(frames, geometry, network, [losses.each_car, each])
        for each in (losses.each_car, losses.spoiled_box)
    )
    assert torch.equal(first[0], second[0])
    assert not torch.allclose(first[1], second[1])


@shipped
def test_the_copy_for_crafting_gives_the_whole_networks_gradient(frames, geometry, detector):
    network, crops = freeze(detector().network(), torch.device("cpu")), sample_crops(frames, 32, jitter=8).images
    quick = for_crafting(network, crops)
    gradients = [crafted_gradient(frames, geometry, each, [losses.each_car] * 2) for each in (network, quick)]
    assert torch.cosine_similarity(*gradients).min() > 0.999
    with mixed_precision(crops.device):
        assert (quick(crops).logits.numel() < network(crops).logits.numel()) == (detector is Yolo11n)


@needs_gpu
@shipped
def test_a_replayed_graph_gives_the_eager_gradient_and_never_waits(frames, geometry, detector):
    gpu = torch.device("cuda")
    network, on_device = freeze(detector().network(), gpu), frames.to(gpu)
    graphed, objectives = for_crafting(network, sample_crops(on_device, 8, jitter=8).images), [losses.each_car] * 2
    eager, _ = (crafted_gradient(on_device, geometry, each, objectives) for each in (network, graphed))
    torch.cuda.set_sync_debug_mode("error")
    try:
        again = crafted_gradient(on_device, geometry, graphed, objectives)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.cosine_similarity(eager, again).min() > 0.99
