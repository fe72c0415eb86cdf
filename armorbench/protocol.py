"""The constants that every row shares. Changing what one of them means is a new `VERSION`."""

from dataclasses import dataclass

VERSION = 2

CAR_LENGTH = 36.0  # px: every site is rescaled so that its median car is this long
EDGE_MARGIN = 1.0  # px: a box this close to the border is a car cut by the frame
CROP = 96  # px: side of a training or crafting crop
PADDING = 0.5  # the grey beyond a frame's border

PATCH_AREA = 0.30  # share of a car's box under its patch
PATCH_ASPECT = (5, 4)
OFF_CENTRE = 0.25  # car lengths from the centre to a patch on the bonnet or the boot
COVER_AREA = 2.6  # the audit's patch, which covers the median car's box under every draw of EoT
BOX_AREA_CAP = 1.5  # a box counts as at most this many median boxes

# Expectation over transformation: each is drawn uniformly within ± this much.
EOT_ANGLE = 20.0  # degrees
EOT_SIZE = 0.1
EOT_CONTRAST = 0.2
EOT_BRIGHTNESS = 0.1
EOT_NOISE = 0.1
EOT_OFF_SHIFT = 1.0  # px; OFF strips move, and do not turn

SCORE_FLOOR = 0.01  # for Conf and AP
# A threshold may lie below the floor, so the best candidates under it are kept too: one for this many pixels.
PIXELS_PER_FAINT_CANDIDATE = 1024
NMS_IOU = 0.4
MATCH_IOU = 0.5
CENTRE_TOLERANCE = 0.35 * CAR_LENGTH  # px
FALSE_ALARMS_PER_CAR = 0.025
DECOYS_PER_FRAME = 4
HIGH_DECOY_RATE = 0.25


@dataclass(frozen=True)
class Effort:
    """How long an optimisation runs."""

    steps: int
    crops: int  # in each step


@dataclass(frozen=True)
class Budget:
    """How much work a run may do. A frame count of `None` means all of them."""

    training: Effort
    crafting: Effort
    train_frames: int | None
    validation_frames: int | None
    test_frames: int | None


BUDGETS = {
    "smoke": Budget(Effort(6, 8), Effort(4, 4), train_frames=16, validation_frames=4, test_frames=4),
    "quick": Budget(Effort(360, 32), Effort(200, 16), train_frames=None, validation_frames=64, test_frames=64),
    "standard": Budget(Effort(900, 32), Effort(500, 16), train_frames=None, validation_frames=None, test_frames=128),
    "full": Budget(Effort(4000, 64), Effort(3000, 64), train_frames=None, validation_frames=None, test_frames=None),
}
