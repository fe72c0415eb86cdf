"""The dense site."""

from collections.abc import Iterator

from armorbench import Frame, Origin, Site, Split, read_yolo
from armorbench_sites.github import numbered_images, pinned

_SIZE = (740, 416)  # the export squeezed 16:9 frames into 416 x 416
_BELOW_BANNER = (0, 62, *_SIZE)
_BADLY_LABELLED = {333, 339, 396, 519, 531}


def _split(time: int) -> Split:
    # The export's own split is random, so neighbours leak. Early and late frames show different rows of cars.
    return "train" if time <= 165 else "test" if time >= 306 else "validation"


class Junkyard(Site):
    """A moving drone over tight rows of cars: one scene, very few labels."""

    origin: Origin = pinned(
        "junkyard",
        "NekTaf/AVDC_GDP_Cranfield_2023",
        "49c51ab704c4e01fcdd5e63af2b3271171056c3b",
        subfolder="data_car",
        credit="Labels by Ishaan Singh. Public domain according to the uploader.",
    )

    def frames(self) -> Iterator[Frame]:
        for _, time, path in numbered_images(self.origin.folder(), "[tv][ea]*/images/*", r"(cars)(\d+)_.*\.jpg"):
            if time not in _BADLY_LABELLED:
                _, cars = read_yolo(path.parents[1] / "labels" / f"{path.stem}.txt", _SIZE)
                yield Frame(
                    name=f"cars{time}",
                    split=_split(time),
                    scene="junkyard",
                    image=path,
                    size=_SIZE,
                    cars=cars,
                    window=_BELOW_BANNER,
                )
