"""Choosing which classes are the cars, in labels and in checkpoints alike."""

from collections.abc import Mapping, Sequence

from armorbench.errors import ArmorbenchError


def choose_classes(names: Mapping[str, str], wanted: Sequence[str], owner: str) -> list[str]:
    """The keys of `names` that `wanted` gives by id or name. By default the only class, or the one called car."""
    listing = ", ".join(key if key == name else f"{key} ({name})" for key, name in names.items())
    if not wanted:
        cars = [key for key, name in names.items() if len(names) == 1 or name.casefold() in ("car", "cars")]
        if not cars:
            raise ArmorbenchError(f"{owner} has several classes: {listing}. Name the cars with --classes.")
        return cars
    chosen = []
    for word in wanted:
        by_name = [key for key, name in names.items() if name.casefold() == word.casefold()]
        if word in names and by_name and word not in by_name:
            raise ArmorbenchError(f"In {owner}, '{word}' is the id of one class and the name of another: {listing}.")
        if not (by_name or word in names):
            raise ArmorbenchError(f"{owner} has no class '{word}'. Choose --classes from: {listing}.")
        chosen += by_name or [word]
    return list(dict.fromkeys(chosen))
