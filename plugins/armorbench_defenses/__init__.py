"""The built-in defenses."""

from armorbench import Register, hookimpl
from armorbench_defenses.armor import Armor
from armorbench_defenses.fine_tune import FineTune, Undefended
from armorbench_defenses.fnc import FeatureNormClipping
from armorbench_defenses.hardened import Hardened
from armorbench_defenses.lgs import LocalGradientsSmoothing
from armorbench_defenses.pad import Pad
from armorbench_defenses.pad_s import PadSam
from armorbench_defenses.patch_at import PatchAdversarialTraining
from armorbench_defenses.shield import Shield
from armorbench_defenses.smoothing import MedianSmoothing


@hookimpl
def register_defenses(register: Register) -> None:
    register("none", Undefended)
    register("fine-tune", FineTune)
    register("smoothing", MedianSmoothing)
    register("pad", Pad)
    register("pad-s", PadSam)
    register("shield", Shield)
    register("armor", Armor)
    register("lgs", LocalGradientsSmoothing)
    register("fnc", FeatureNormClipping)
    register("patch-at", PatchAdversarialTraining)
    register("hardened", Hardened)
