"""What crafting minimises: the detector's belief in the patched cars, roughness and unprintable colours."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from armorbench.data.boxes import Boxes, centres, iou
from armorbench.devices import upload
from armorbench.network import Candidates
from armorbench.patches.placement import Placement, pieces
from armorbench.protocol import CENTRE_TOLERANCE, MATCH_IOU, SCORE_FLOOR

Objective = Callable[[Candidates, Boxes], Tensor]  # of a batch's candidates and its patched cars

# The printable colours of Du et al.
_PALETTE = """
    1B0E1C 7B182B 80862D 15512F 7A9C84 134F75 AD262E 162443 445E7A C28A8B BB7E46 425A2E 7A395D 45161E B55233
    46234B C0C1A1 498C69 794A27 BFB349 196D71 81A6A8 206D3C 7D9556 437E43 132620 17345C AF284D 4D8B93 B75468
"""
PRINTABLE = torch.tensor(list(bytes.fromhex(_PALETTE))).view(-1, 3) / 255

_ABSENT = -1e4  # the logit of a candidate that does not count
_TV_FLOOR = 0.1


def _credited(candidates: Candidates, cars: Boxes) -> Tensor:
    """For each car, the logits of the candidates that Conf would credit to it, `[N, A]`."""
    cars = cars.to(candidates.logits.device)
    distance = (centres(candidates.boxes.detach())[cars.image] - centres(cars.xyxy)[:, None]).abs().amax(-1)
    return candidates.logits.index_select(0, cars.image).masked_fill(distance >= CENTRE_TOLERANCE, _ABSENT)


def car_logits(candidates: Candidates, cars: Boxes) -> Tensor:
    """Each car's largest logit, `[N]`."""
    return _credited(candidates, cars).amax(1)


def _image_logits(candidates: Candidates, cars: Boxes) -> Tensor:
    # Only patched cars count. Otherwise a car cut by the crop would hold the maximum, and the patch get no gradient.
    logits = car_logits(candidates, cars)
    images, owner = cars.image.unique(return_inverse=True)
    return logits.new_full((len(images),), _ABSENT).scatter_reduce(0, upload(owner, logits.device), logits, "amax")


def largest_logit(candidates: Candidates, cars: Boxes) -> Tensor:
    """The paper's objective: each image's largest logit, averaged."""
    return _image_logits(candidates, cars).mean()


def largest_score(candidates: Candidates, cars: Boxes) -> Tensor:
    """The same after the sigmoid."""
    return _image_logits(candidates, cars).sigmoid().mean()


def mean_logit(candidates: Candidates, cars: Boxes) -> Tensor:
    """The mean logit of all candidates on the cars whose score is above the floor."""
    logits = _credited(candidates, cars)
    detected = logits.detach().sigmoid() > SCORE_FLOOR
    return (logits * detected).sum() / detected.sum().clamp(min=1)


def _fits(candidates: Candidates, cars: Boxes) -> tuple[Tensor, Tensor]:
    """For each car, every candidate's logit and IoU with it, both `[N, A]`."""
    cars = cars.to(candidates.logits.device)
    overlap = iou(candidates.boxes.index_select(0, cars.image), cars.xyxy[:, None])
    return candidates.logits.index_select(0, cars.image), overlap


def _matching(logits: Tensor, overlap: Tensor) -> Tensor:
    """A soft maximum over the candidates that would match. It falls when a logit does, or when a box slips off."""
    return (logits + 3 * F.logsigmoid(10 * (overlap - MATCH_IOU))).logsumexp(1)


def each_car(candidates: Candidates, cars: Boxes) -> Tensor:
    """Every car's evidence, averaged, where `largest_logit` sees only an image's strongest car."""
    return _matching(*_fits(candidates, cars)).mean()


def spoiled_box(candidates: Candidates, cars: Boxes) -> Tensor:
    """The same, while raising a box that fits the car too badly to match, and well enough to win its NMS."""
    logits, overlap = _fits(candidates, cars)
    good = _matching(logits, overlap)
    bad = logits.masked_fill((overlap >= MATCH_IOU) | (overlap < 0.3), _ABSENT).logsumexp(1)
    return (good - 0.5 * bad.clamp(min=good.detach() - 20, max=good.detach() + 3)).mean()


def total_variation(pixels: Tensor) -> Tensor:
    """Absolute differences between neighbours, for each value of the patch."""
    return (pixels.diff(dim=-1).abs().sum() + pixels.diff(dim=-2).abs().sum()) / pixels.numel()


def non_printability(pixels: Tensor, palette: Tensor = PRINTABLE) -> Tensor:
    """Distances to the nearest printable colour, for each value of the patch."""
    squared = (pixels.flatten(1).T[:, None] - palette).square().sum(-1).amin(1)
    return (squared + 1e-6).sqrt().sum() / pixels.numel()


def print_penalty(tv: float, nps: float, placement: Placement, device: torch.device) -> Callable[[Tensor], Tensor]:
    """`max(tv·TV, 0.1) + nps·NPS`, of one patch on `device`."""
    palette = PRINTABLE.to(device)

    def penalty(pixels: Tensor) -> Tensor:
        roughness = total_variation(pieces(pixels, placement))
        return (tv * roughness).clamp(min=_TV_FLOOR) + nps * non_printability(pixels, palette)

    return penalty
