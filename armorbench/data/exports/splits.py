"""Scenes and splits for an export. Neighbouring frames look alike, so no split is ever drawn at random."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from natsort import natsorted

from armorbench.data.exports.layout import place
from armorbench.data.exports.reading import Picture
from armorbench.data.frame import BoxArray, Split
from armorbench.errors import summary
from armorbench.files import sha256

_SHARES: dict[Split, float] = {"test": 0.2, "validation": 0.15}
_GAP = 0.02  # of the frames, left out at each cut in time
_ROBOFLOW = re.compile(r"(_(jpe?g|png))*\.rf\.\w+$", re.IGNORECASE)


@dataclass(frozen=True)
class Placed:
    picture: Picture
    cars: BoxArray
    scene: str
    split: Split | None
    window: tuple[int, int, int, int] | None = None


def place_pictures(pictures: Sequence[Picture], targets: Sequence[str], root: Path, notes: list[str]) -> list[Placed]:
    """The pictures in time order, each with a scene and a split. `notes` is told what was decided."""
    pictures = natsorted(pictures, key=lambda each: (*_source(each.path, root), each.path.name))
    placed = [
        Placed(each, each.labels.boxes_of(targets), scene, each.split)
        for each, scene in zip(pictures, _scenes(pictures, root), strict=True)
    ]
    given = {each.split for each in placed}
    if given >= {"train", "validation"} and _files(placed, "train") == _files(placed, "validation"):
        placed, given = [each for each in placed if each.split != "validation"], given - {"validation"}
    if "train" not in given or not given & {"validation", "test"}:
        pool = _distinct([replace(each, split=None) for each in placed], notes)
        return _divide(pool, ["test", "validation"], "No usable split is given", notes)
    if "test" not in given:
        notes.append("There is no test split, so the validation frames are the test frames.")
        placed = [replace(each, split="test") if each.split == "validation" else each for each in placed]
    elif _files(placed, "test") == _files(placed, "validation"):
        placed = [each for each in placed if each.split != "validation"]
    if loose := [each for each in placed if each.split is None]:
        notes.append(
            f"{len(loose)} image(s), such as '{loose[0].picture.path.name}', are in no split, and are left out."
        )
    placed = _distinct([each for each in placed if each.split], notes)
    _note_neighbours(placed, notes)
    if _files(placed, "validation"):
        return placed
    train, rest = ([each for each in placed if (each.split == "train") == wanted] for wanted in (True, False))
    return _divide(train, ["validation"], "The threshold needs validation frames", notes) + rest


def _files(placed: Sequence[Placed], split: Split) -> set[Path]:
    return {each.picture.path for each in placed if each.split == split}


def _source(path: Path, root: Path) -> tuple[str, str]:
    """The folder and the name that a frame had before it was exported."""
    words = place(path.parent.relative_to(root))
    return "-".join(word for word in words if not re.match("train|val|test", word)), _ROBOFLOW.sub("", path.stem)


def _scenes(pictures: Sequence[Picture], root: Path) -> list[str]:
    """A scene is a folder and a name without its counter: the last numbers, as many as it takes to form groups."""
    sources = [_source(each.path, root) for each in pictures]
    while True:
        shorter = [(folder, re.sub(r"[\W_]*\d+\D*$", "", name)) for folder, name in sources]
        if shorter == sources or len(set(shorter)) <= len(shorter) / 2:
            return ["/".join(filter(None, source)) or "all" for source in shorter]
        sources = shorter


def _distinct(placed: Sequence[Placed], notes: list[str]) -> list[Placed]:
    """Refuse a test frame that is also in another split, and keep only the first of other copies."""
    sizes = [each.picture.path.stat().st_size for each in placed]
    shared, first = Counter(sizes), dict[object, Placed]()
    leaks = []
    for each, size in sorted(zip(placed, sizes, strict=True), key=lambda pair: pair[0].split != "train"):
        twin = first.setdefault(sha256(each.picture.path) if shared[size] > 1 else size, each)
        if twin.split != each.split and "test" in (twin.split, each.split):
            places = " and ".join(f"{one.picture.path} ({one.split})" for one in (twin, each))
            leaks.append(f"The same frame is in two splits: {places}. Remove one.")
    if leaks:
        raise summary(leaks)
    if len(first) < len(placed):
        notes.append(f"{len(placed) - len(first)} image(s) are copies of others, and are left out.")
    kept = set(map(id, first.values()))
    return [each for each in placed if id(each) in kept]


def _note_neighbours(placed: Sequence[Placed], notes: list[str]) -> None:
    tests = len(_files(placed, "test"))
    mixed = sum(a.scene == b.scene and {a.split, b.split} == {"train", "test"} for a, b in pairwise(placed))
    if mixed > max(4, tests / 2):
        notes.append(
            "By their names, test frames lie between training frames. If they are from one video, scores will be too "
            "high: put all frames in one folder, and they are split by time."
        )


def _divide(pool: Sequence[Placed], wanted: Sequence[Split], why: str, notes: list[str]) -> list[Placed]:
    """Take the `wanted` splits from the end of `pool`. The rest trains."""
    if len(pool) <= len(wanted):
        divided, how = _by_place(pool, wanted), "by place, each image in strips along its longer side"
    elif divided := _by_scene(pool, wanted):
        scenes = {split: dict.fromkeys(each.scene for each in divided if each.split == split) for split in wanted}
        how = f"by scene ({'; '.join(f'{split}: {_few([*names])}' for split, names in scenes.items())})"
    else:
        divided = _by_time(pool, wanted)
        how = f"by time, in the order of their names, leaving out {len(pool) - len(divided)} at the cuts"
    counts = Counter(each.split for each in divided)
    shares = ", ".join(f"{counts[split]} {split}" for split in ("train", *wanted[::-1]))
    notes.append(f"{why}, so {len(pool)} frame(s) are split {how}: {shares}.")
    return divided


def _few(names: list[str]) -> str:
    return ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6)


def _by_scene(pool: Sequence[Placed], wanted: Sequence[Split]) -> list[Placed]:
    """Empty if whole scenes cannot make splits of about the right size."""
    sizes, splits = Counter(each.scene for each in pool), defaultdict[str, Split](lambda: "train")
    with_cars = {each.scene for each in pool if len(each.cars)}
    for split in wanted:
        quota, taken = _SHARES[split] * len(pool), 0
        for scene in reversed(sizes):
            if scene in with_cars - splits.keys() and taken < quota and taken + sizes[scene] <= 2.3 * quota:
                splits[scene], taken = split, taken + sizes[scene]
        if taken < quota / 2:
            return []
    return [replace(each, split=splits[each.scene]) for each in pool] if with_cars - splits.keys() else []


def _by_time(pool: Sequence[Placed], wanted: Sequence[Split]) -> list[Placed]:
    gap, end, divided = max(round(_GAP * len(pool)), len(pool) >= 12), len(pool), list[Placed]()
    for split in wanted:
        start = end - max(1, round(_SHARES[split] * len(pool)))
        divided[:0], end = [replace(each, split=split) for each in pool[start:end]], start - gap
    return [replace(each, split="train") for each in pool[:end]] + divided


def _by_place(pool: Sequence[Placed], wanted: Sequence[Split]) -> list[Placed]:
    """Strips that share out the cars."""
    splits: list[Split] = ["train", *wanted[::-1]]
    divided = []
    for each in pool:
        (width, height), axis = each.picture.size, int(each.picture.size[1] > each.picture.size[0])
        places = each.cars[:, [axis, axis + 2]].mean(1) if len(each.cars) else np.array([0, max(width, height)])
        cuts = np.quantile(places, [0.5, 0.75][-len(wanted) :]).round().astype(int).tolist()
        for split, (start, end) in zip(splits, pairwise([0, *cuts, max(width, height)]), strict=True):
            window = (0, start, width, end) if axis else (start, 0, end, height)
            divided += [replace(each, split=split, window=window)] * (start < end)
    return divided
