"""Giving each image its labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

from armorbench.data.exports.layout import folded, parts, place, split_named
from armorbench.data.frame import Split
from armorbench.data.labels import visdrone
from armorbench.data.labels.coco import CocoImage, read_coco
from armorbench.data.labels.dota import dota_labels, is_dota
from armorbench.data.labels.records import Labels, Size, fitted, lines
from armorbench.data.labels.voc import voc_labels
from armorbench.data.labels.yolo import yolo_labels
from armorbench.errors import ArmorbenchError

LabelFormat = Literal["yolo", "coco", "voc", "dota", "visdrone"]

_NAME_FILES = ("classes.txt", "labels.txt", "_darknet.labels")
_VOTERS = 25


@dataclass
class Pairing:
    format: LabelFormat
    readers: dict[Path, Callable[[Size], Labels]]  # by image
    names: dict[str, str] = field(default_factory=dict)  # by class id
    orphans: list[str] = field(default_factory=list)  # labels whose image is not there
    splits: dict[Path, Split] = field(default_factory=dict)  # where the labels' own file names one


def pair_text(
    root: Path,
    files: Sequence[Path],
    images: Sequence[Path],
    names: dict[str, str],
    keypoints: bool,
    chosen: str | None,
) -> Pairing:
    """YOLO, DOTA or VisDrone, as `chosen` or as the first lines show."""
    labels, orphans = _by_stem(root, files, images, ".txt")
    chosen = chosen or _text_format(labels.values())
    if chosen == "dota":
        return Pairing("dota", {image: partial(dota_labels, path) for image, path in labels.items()}, {}, orphans)
    if chosen == "visdrone":
        readers = {image: partial(visdrone.visdrone_labels, path) for image, path in labels.items()}
        return Pairing("visdrone", dict(readers), visdrone.NAMES, orphans)
    read = partial(yolo_labels, classes=1 + max(map(int, names)) if names else None, keypoints=keypoints)
    readers = {image: partial(read, path) for image, path in labels.items()}
    return Pairing("yolo", dict(readers), names or _listed_names(files), orphans)


def _text_format(files: Iterable[Path]) -> str:
    """By a vote of first lines, so that a mistake in one file is not blamed on all the others."""
    firsts = islice((line for path in files for _, line in islice(lines(path), 1)), _VOTERS)
    votes = Counter(
        "dota" if is_dota(line) else "visdrone" if visdrone.is_visdrone(line) else "yolo" for line in firsts
    )
    return max(("yolo", "dota", "visdrone"), key=lambda format: votes[format])


def pair_voc(root: Path, files: Sequence[Path], images: Sequence[Path]) -> Pairing:
    labels, orphans = _by_stem(root, files, images, ".xml")
    return Pairing("voc", {image: partial(voc_labels, path, image) for image, path in labels.items()}, {}, orphans)


def pair_coco(root: Path, files: Sequence[Path], images: Sequence[Path]) -> Pairing:
    pairing, sources = Pairing("coco", {}), dict[Path, Path]()
    named = _index(images, lambda image: image.name)
    for path in (path for path in files if path.suffix.lower() == ".json"):
        entries, names = read_coco(path) or ([], {})
        if any(pairing.names.setdefault(key, name) != name for key, name in names.items()):
            raise ArmorbenchError(f"{path} gives a class id another name than the other COCO files in {root} do.")
        split = split_named(path.relative_to(root).with_suffix(""))
        for entry in entries:
            steps = parts(entry.file_name) or [""]
            if not (candidates := named[folded(steps[-1])]):
                pairing.orphans.append(entry.file_name)
                continue
            ranks = {
                image: (image == path.parent.joinpath(*steps), _shared_end(image, steps), _split(image, root) == split)
                for image in candidates
            }
            image = _best(ranks, f"{path} labels '{entry.file_name}', which could be")
            if sources.setdefault(image, path) != path:
                raise ArmorbenchError(f"{image} is in both {sources[image]} and {path}. Keep it in one of them.")
            pairing.readers[image] = partial(_coco_labels, entry, image)
            if split:
                pairing.splits[image] = split
    return pairing


def _coco_labels(entry: CocoImage, image: Path, size: Size) -> Labels:
    return Labels.of(fitted(entry.records, entry.size, image, size), size)


def _split(image: Path, root: Path) -> Split | None:
    return split_named(image.parent.relative_to(root))


def _shared_end(image: Path, steps: list[str]) -> int:
    return max(count for count in range(len(steps) + 1) if not count or list(image.parts[-count:]) == steps[-count:])


def _index(paths: Iterable[Path], name: Callable[[Path], str]) -> dict[str, list[Path]]:
    index = defaultdict(list)
    for path in paths:
        index[folded(name(path))].append(path)
    return index


def _best(ranks: Mapping[Path, tuple[int, ...]], doubt: str) -> Path:
    best = [path for path, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1:
        raise ArmorbenchError(f"{doubt} {best[0]} or {best[1]}. Move one of them away.")
    return best[0]


def _by_stem(
    root: Path, files: Sequence[Path], images: Sequence[Path], suffix: str
) -> tuple[dict[Path, Path], list[str]]:
    """Each image's label file, and the label files beside those that belong to no image."""
    texts = [path for path in files if path.suffix.lower() == suffix]
    named, stems = _index(texts, lambda path: path.stem), Counter(folded(image.stem) for image in images)
    places = {folder: place(folder.relative_to(root)) for folder in {path.parent for path in (*texts, *images)}}
    labels = {}
    for image in images:
        stem = folded(image.stem)
        ranks = {
            path: (partner, path.parent.name == "labels", path.stem == image.stem)
            for path in named[stem]
            # Splits often number their frames alike, so a shared name must also be in the partner folder.
            if (partner := places[path.parent] == places[image.parent]) or stems[stem] == 1
        }
        if ranks:
            labels[image] = _best(ranks, f"The labels of {image} could be")
    homes = {path.parent for path in labels.values()}
    others = (path for path in texts if path.parent in homes and folded(path.stem) not in stems)
    return labels, [path.name for path in others if any(character.isdecimal() for character in path.stem)]


def _listed_names(files: Sequence[Path]) -> dict[str, str]:
    for path in files:
        if path.name.lower() in _NAME_FILES or path.suffix.lower() == ".names":
            return {str(number): name for number, (_, name) in enumerate(lines(path))}
    return {}
