"""Reading every image's size and labels, whatever the format and the layout."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from armorbench.data.exports.data_yaml import DataYaml, read_data_yaml
from armorbench.data.exports.layout import folded, parts, place, split_named, walk
from armorbench.data.exports.pairing import LabelFormat, Pairing, pair_coco, pair_text, pair_voc
from armorbench.data.frame import Split
from armorbench.data.images import SUFFIXES, image_size
from armorbench.data.labels.records import Labels, Size, lines
from armorbench.errors import ArmorbenchError, summary

_YAML = (".yaml", ".yml")


@dataclass(frozen=True)
class Picture:
    path: Path
    size: Size
    labels: Labels
    split: Split | None  # as the export has it


@dataclass(frozen=True)
class Export:
    root: Path
    format: LabelFormat
    pictures: list[Picture]
    names: dict[str, str]  # by class id, where the export has them
    notes: list[str]


def read_export(path: Path, format: LabelFormat | None = None) -> Export:
    """Read a folder, a `data.yaml` or a COCO file. No pixels are decoded."""
    path = Path(os.path.normpath(path.expanduser().absolute()))
    if not path.exists():
        raise ArmorbenchError(f"{path} is not there.")
    if path.is_file() and path.suffix.lower() not in (*_YAML, ".json"):
        raise ArmorbenchError(f"{path} is not a folder, a data.yaml or a COCO .json. Unpack an archive first.")
    config = _config(path)
    listed = [(image, split) for split, images in config.images.items() for image in images] if config else []
    root = _root(path, [image for image, _ in listed])
    files = [file for file in walk(root) if path.suffix.lower() != ".json" or file.suffix != ".json" or file == path]
    images = [file for file in files if file.suffix.lower() in SUFFIXES]
    if not images:
        raise ArmorbenchError(f"{root} holds no images.")
    pairing = _pair(root, files, images, config, "coco" if path.suffix.lower() == ".json" else format)
    notes = (
        [f"{config.path.name} names what is not there: {'; '.join(config.missing)}."]
        if config and config.missing
        else []
    )
    if pairing.orphans:
        notes.append(f"{len(pairing.orphans)} labelled image(s) are not there, such as '{pairing.orphans[0]}'.")
    if path.is_dir() and not listed:
        images = [image for image in images if image.is_relative_to(path)]
    elif path.suffix.lower() == ".json":
        images = list(pairing.readers)
    wanted = _labelled(listed or _with_splits(root, files, images, pairing), pairing, root, notes)
    return Export(root, pairing.format, _read(wanted, pairing), pairing.names, notes)


def _config(path: Path) -> DataYaml | None:
    if path.is_file():
        config = read_data_yaml(path) if path.suffix.lower() in _YAML else None
        if config is None and path.suffix.lower() in _YAML:
            raise ArmorbenchError(f"{path} has neither 'train' nor 'names', so it does not describe a data set.")
        return config
    folder = path
    # An archive often unpacks into one more folder.
    while len(inner := [each for each in folder.glob("[!.]*") if each.name != "__MACOSX"]) == 1 and inner[0].is_dir():
        folder = inner[0]
    candidates = sorted(each for each in inner if each.suffix.lower() in _YAML)
    candidates = [each for each in candidates if each.stem.lower() == "data"] or candidates
    configs = [config for each in candidates if (config := read_data_yaml(each))]
    if len(configs) > 1:
        raise ArmorbenchError(
            f"Both {configs[0].path} and {configs[1].path} describe a data set. Give one as the site."
        )
    return configs[0] if configs else None


def _root(path: Path, listed: Sequence[Path]) -> Path:
    """The folder that holds both the images and their labels."""
    folder = path if path.is_dir() else path.parent
    if listed and not all(image.is_relative_to(folder) for image in listed):
        folder = Path(os.path.commonpath([image.parent for image in listed]))
    if folder.name.lower() == "annotations" and path.is_file():
        return folder.parent
    for each in (folder, folder.parent):  # `images`, or `images/train`, has its labels in a folder beside it
        if each.name and not place(Path(each.name)) and (each.parent / "labels").is_dir():
            return each.parent
    return folder


def _pair(
    root: Path, files: Sequence[Path], images: Sequence[Path], config: DataYaml | None, format: LabelFormat | None
) -> Pairing:
    def pairings() -> Iterator[Pairing]:
        if format not in ("coco", "voc"):
            yield pair_text(
                root, files, images, config.names if config else {}, bool(config and config.keypoints), format
            )
        if format in (None, "coco"):
            yield pair_coco(root, files, images)
        if format in (None, "voc"):
            yield pair_voc(root, files, images)

    best = Pairing("yolo", {})
    for pairing in pairings():
        best = max(best, pairing, key=lambda each: len(each.readers))
        if len(best.readers) == len(images):
            break
    if not best.readers:
        kinds = format or "YOLO, COCO, Pascal VOC, DOTA or VisDrone"
        raise ArmorbenchError(f"{root} has {len(images)} image(s), but no {kinds} labels for them.")
    return best


def _with_splits(
    root: Path, files: Sequence[Path], images: Sequence[Path], pairing: Pairing
) -> list[tuple[Path, Split | None]]:
    """Each image's split: by its label file, by its folder, or by a list such as VOC's `train.txt`."""
    listed: dict[str, dict[Split, None]] = {}
    for file in files:
        if file.suffix == ".txt" and file.stem in ("train", "val", "valid", "test") and (split := split_named(file)):
            for _, line in lines(file):
                listed.setdefault(folded(parts(line)[-1]), {})[split] = None
    folders = {folder: split_named(folder.relative_to(root)) for folder in {image.parent for image in images}}
    found: list[tuple[Path, Split | None]] = []
    for image in images:
        by_list = listed.get(folded(image.name)) or listed.get(folded(image.stem)) or [None]
        own = pairing.splits.get(image) or folders[image.parent]
        found += [(image, split) for split in ([own] if own else by_list)]
    return found


def _labelled(
    images: Sequence[tuple[Path, Split | None]], pairing: Pairing, root: Path, notes: list[str]
) -> list[tuple[Path, Split | None]]:
    """Leave out what nobody labelled. Among labelled images, one with no label file shows no cars."""
    for name in {split for _, split in images if split}:
        of_split = [image for image, split in images if split == name]
        if not any(image in pairing.readers for image in of_split):
            raise ArmorbenchError(
                f"The {name} split has {len(of_split)} image(s) in {of_split[0].parent}, but no labels. "
                "Label it, or move it away."
            )
    folders = {image.parent for image in pairing.readers} if pairing.format != "coco" else set()
    kept = [(image, split) for image, split in images if image in pairing.readers or image.parent in folders]
    for what, which in (
        ("have no labels, and are left out", {*images} - {*kept}),
        ("have no label file, and count as showing no cars", [each for each in kept if each[0] not in pairing.readers]),
    ):
        if which:
            first = min(image for image, _ in which).relative_to(root)
            notes.append(f"{len(which)} image(s), such as '{first}', {what}.")
    return kept


def _read(images: Sequence[tuple[Path, Split | None]], pairing: Pairing) -> list[Picture]:
    pictures, problems = [], []
    for image, split in dict.fromkeys(images):
        try:
            size = image_size(image)
            labels = pairing.readers[image](size) if image in pairing.readers else Labels.of([], size)
            pictures.append(Picture(image, size, labels, split))
        except ArmorbenchError as error:
            problems.append(str(error))
    if problems:
        raise summary(problems)
    return pictures
