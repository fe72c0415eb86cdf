"""How small can SAM's input be? Compare its masks at each size with those at 1024 px, on patched validation frames."""

import torch
import torch.nn.functional as F

from armorbench import Bench, Job
from armorbench.runner.artifacts import sightings
from armorbench_defenses import PadSam
from armorbench_defenses.pad import Pad
from armorbench_defenses.pad_s import prompts
from armorbench_defenses.sam import Segmenter

bench = Bench(Job(site="madison", split="validation", defenses="none", attacks="on-t"))
seen = sightings(bench.executor.obtain(bench.plans[0].rows["none"].cells["on-t"].cars))
images = torch.stack([frame.picture / 255 for frame in seen if frame.picture is not None])
points = [prompts(hot) for hot in Pad().masks(images)]


def segment(size: int) -> tuple[torch.Tensor, torch.Tensor]:
    sam = Segmenter(PadSam().files()[0], size, torch.device("cpu"))
    logits, quality = map(torch.cat, zip(*map(sam, images, points), strict=True))
    return F.interpolate(logits[None], images.shape[2:], mode="bilinear")[0] > 0, quality


reference, quality = segment(1024)
for size in (672, 448, 336, 224):
    masks, _ = segment(size)
    iou = (masks & reference).sum((1, 2)) / (masks | reference).sum((1, 2))
    print(f"{size} px: mean IoU {iou[quality > 0.8].mean():.2f} over {int((quality > 0.8).sum())} confident masks")
