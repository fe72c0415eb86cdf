"""The two controls, which involve no optimisation."""

from armorbench import Attack, Attacker, Patch


class Clean(Attack):
    """No patch."""

    knows = "nothing"

    def craft(self, attacker: Attacker) -> None:
        return None


class Random(Attack):
    """One patch of uniform noise: the effect of covering the roof at all."""

    knows = "nothing"

    def craft(self, attacker: Attacker) -> Patch:
        return attacker.noise()
