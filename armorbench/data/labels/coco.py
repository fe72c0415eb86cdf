"""COCO JSON."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from armorbench import limits
from armorbench.data.labels.records import Record, in_pixels, read_text
from armorbench.errors import ArmorbenchError


class _Model(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # ids are numbers in some exports and text in others


class _Image(_Model):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Annotation(_Model):
    image_id: str
    category_id: str
    bbox: tuple[float, float, float, float]
    iscrowd: bool | None = False


class _Category(_Model):
    id: str
    name: str


class _File(_Model):
    images: list[_Image]
    annotations: list[_Annotation] = []
    categories: list[_Category] = []


@dataclass(frozen=True)
class CocoImage:
    file_name: str
    size: tuple[float, float]  # 0 where the file does not say
    records: Sequence[Record]


def read_coco(path: Path) -> tuple[list[CocoImage], dict[str, str]] | None:
    """The images, and the class names by id. `None` for JSON of another kind."""
    text = read_text(path, limits.COCO_BYTES)
    if '"images"' not in text or '"file_name"' not in text:
        return None
    try:
        file = _File.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f", {part}" for part in first["loc"])
        raise ArmorbenchError(f"{path}{place}: this is not COCO. {first['msg']}.") from None
    records, known = defaultdict(list), {image.id for image in file.images}
    if len(known) < len(file.images):
        raise ArmorbenchError(f"{path}: two images have the same id, so their boxes cannot be told apart.")
    for index, thing in enumerate(file.annotations):
        where, (left, top, width, height) = f"{path}, annotations, {index}", thing.bbox
        if thing.image_id not in known:
            raise ArmorbenchError(f"{where}: no image has the id {thing.image_id}.")
        corners = [left, top, left + width, top + height]
        records[thing.image_id].append(Record(where, thing.category_id, corners, bool(thing.iscrowd)))
    images = [
        CocoImage(each.file_name, (each.width or 0, each.height or 0), in_pixels(records[each.id]))
        for each in file.images
    ]
    return images, {category.id: category.name for category in file.categories}
