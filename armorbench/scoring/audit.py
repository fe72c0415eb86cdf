"""Audit flags: the signs that a row's score is not what it seems, and what to do about each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from armorbench import protocol
from armorbench.data.boxes import Boxes, around
from armorbench.data.crops import Batch
from armorbench.patches.placement import Rectangles

NO_GRADIENT, MASKED_GRADIENT = "no-gradient", "masked-gradient"
VANISHING = 1e-12  # a gradient below this is lost in an optimiser's epsilon
BEATEN_BY = 0.02  # recall, besides the noise
COVER_RECALL = 0.1  # that decoys do not explain
OTHER_CLASSES_KEPT = 0.8
_STILL_FALLING = 0.05  # on a crafting curve's last quarter


@dataclass(frozen=True)
class Flag:
    meaning: str
    advice: str
    unreliable: bool = False  # the attack failed, so the row is not ranked
    never_best: bool = False  # the row keeps its rank, but is not named the best


FLAGS = {
    "incomplete": Flag("Some of its cells failed.", "Mend the cause that is shown, and run again.", unreliable=True),
    NO_GRADIENT: Flag(
        "The attack got no gradient from it, or a vanishing one.",
        "Attack it with 'adaptive'; if this was 'adaptive', make the detector differentiable.",
        unreliable=True,
    ),
    "not-converged": Flag(
        "The attack was still improving when it stopped.", "Run it with a larger --budget.", unreliable=True
    ),
    "attack-beaten": Flag(
        "A random, transferred or gradient-free patch hid more cars than the attack made for it, beyond noise.",
        "Its gradient misleads: give the defense a stand_in(), or use a larger --budget.",
        unreliable=True,
    ),
    "cover-fails": Flag(
        "Cars were still found under a patch over the whole car, and decoys do not explain it.",
        "Either the attack cannot move it or it sees more than the frame: check the defense for leaks.",
        unreliable=True,
    ),
    "stray-pixels": Flag(
        "Pixels changed outside the patch, so the threat model was broken.",
        "Remove what replaces or changes the core's pasting.",
        unreliable=True,
    ),
    "high-decoy-rate": Flag(
        "It reports patches on empty ground as cars, so its recall may be of the patch, not the car.",
        "Train it with patches on empty ground too.",
        never_best=True,
    ),
    "not-adaptive": Flag(
        "No attack saw its input transform or wrapper, so its score is an upper bound.",
        "Add --attack adaptive.",
        never_best=True,
    ),
    MASKED_GRADIENT: Flag(
        "Its transform passes no gradient, so the attack went straight through it.",
        "Nothing, unless another flag shows that this failed; a stand_in() may give a stronger attack.",
    ),
    "other-classes-lost": Flag(
        "Training lost more than a fifth of the checkpoint's detections of another class.",
        "Lower the defense's lr, or add frames that show that class.",
    ),
}


def converged(curve: Sequence[tuple[int, float]]) -> bool:
    """Had the patch stopped improving by the last quarter of its steps?"""
    early = [value for step, value in curve if step <= 0.75 * curve[-1][0]]
    return not early or min(early) - min(value for _, value in curve) <= _STILL_FALLING


def stray_pixels(before: Batch, after: Batch, patches: Rectangles) -> int:
    """How many pixels changed further from every patch than EoT can carry it."""
    reach = patches.size.norm(dim=1, keepdim=True) * (1 + protocol.EOT_SIZE) + 2 * protocol.EOT_OFF_SHIFT + 3
    allowed = Boxes(around(patches.centre, reach), patches.image)
    inside = replace(before, cars=allowed, ignore=Boxes.none()).labelled()
    return int(((before.images != after.images).any(1, keepdim=True) & ~inside).sum())
