"""Conf as the ARMOR paper (arXiv 2608.29510) reports it, on its own imagery and detector."""

_COLUMNS = ("clean", "random", "on-t", "on-da")
TABLE_1 = {
    "none": (0.83, 0.62, 0.14, 0.14),
    "fine-tune": (0.96, 0.87, 0.36, 0.14),
    "smoothing": (0.91, 0.46, 0.31, 0.30),
    "pad": (0.94, 0.87, 0.48, 0.14),
    "pad-s": (0.96, 0.78, 0.48, 0.17),
    "shield": (0.96, 0.90, 0.42, 0.14),
    "armor": (0.92, 0.87, 0.73, 0.62),
}
STRESS = {  # of `armor`
    "on-da": 0.62,
    "on-da-sgd": 0.66,
    "on-da-raw": 0.57,
    "on-da-prob": 0.57,
    "on-da-mean": 0.52,
    "on-da-rand": 0.48,
    "off-t": 0.78,
    "off-da": None,
}


def reported(defense: str, attack: str) -> float | None:
    row = dict(zip(_COLUMNS, TABLE_1.get(defense, ()), strict=False))
    return row.get(attack, STRESS.get(attack) if defense == "armor" else None)
