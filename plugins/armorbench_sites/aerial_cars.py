"""The real frames that base weights are made from."""

from collections.abc import Iterator

from armorbench import Frame, Origin, Site, image_size, read_yolo
from armorbench_sites.github import numbered_images, pinned


class AerialCars(Site):
    """Aerial and drone frames of city streets, for pre-training only."""

    origin: Origin = pinned(
        "aerial-cars",
        "jekhor/aerial-cars-dataset",
        "d2ed927fe2b06e4794e90d6320152b940808ddd9",
        credit="KIT AIS data set, CC BY 3.0; Yauhen Kharuzhy and the Minsk OSM community, CC BY-SA.",
    )

    def frames(self) -> Iterator[Frame]:
        for flight, _, path in numbered_images(self.origin.folder(), "*", r"(DJI.\d+-|[^.]*MOS)(\d+)\.(?:jpg|png)"):
            size = image_size(path)
            classes, boxes = read_yolo(path.with_suffix(".txt"), size)
            yield Frame(
                name=path.stem,
                split="train",
                scene=f"{flight}{size[0]}",  # two of the sequences share a prefix, but not a width
                image=path,
                size=size,
                cars=boxes[classes == 0],
                ignore=boxes[classes != 0],
            )
