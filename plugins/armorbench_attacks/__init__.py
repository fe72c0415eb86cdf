"""The built-in attacks."""

from armorbench import Register, hookimpl
from armorbench_attacks.adaptive import Adaptive, OffCentre
from armorbench_attacks.controls import Clean, Random
from armorbench_attacks.from_file import POOL, FromFile, FromPool
from armorbench_attacks.optimised import DefenseAware, Transfer
from armorbench_attacks.search import Search


@hookimpl
def register_attacks(register: Register) -> None:
    register("clean", Clean)
    register("random", Random)
    register("on-t", Transfer)
    register("on-da", DefenseAware)
    register("on-da-sgd", DefenseAware, optimiser="sgd", summary="on-da with SGD instead of Adam.")
    register("on-da-raw", DefenseAware, images="raw", summary="on-da on raw instead of hybrid images.")
    register("on-da-prob", DefenseAware, objective="score", summary="on-da on the score after the sigmoid.")
    register("on-da-mean", DefenseAware, objective="mean", summary="on-da on the mean instead of the largest logit.")
    register("on-da-rand", DefenseAware, starts_from=None, summary="on-da from noise instead of on-t.")
    register("off-t", Transfer, placement="off", summary="on-t as three strips on the ground around the car.")
    register("off-da", DefenseAware, placement="off", starts_from="off-t", summary="on-da as those three strips.")
    register("adaptive", Adaptive)
    register("off-centre", OffCentre)
    register("search", Search)
    for name in POOL:
        register(name, FromPool, patch=name, summary="One of the fixed transfer patches that check adaptive.")
    register("file", FromFile)
