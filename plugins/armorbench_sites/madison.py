"""The street site."""

from collections.abc import Iterator

from armorbench import Frame, Origin, Site, Split, image_size, read_yolo
from armorbench_sites.github import numbered_images, pinned

_SPLITS: dict[str, Split] = {"Drone2": "train", "0": "validation", "1": "validation"}


class Madison(Site):
    """Drone frames of streets in Madison, Wisconsin."""

    origin: Origin = pinned(
        "madison",
        "CATS-Lab/Field-data-Drone-View-Vehicle-Image-Set",
        "77ff67e0fc3d1ba91a1956624236a7dd4d3f8bda",
        credit="Keke Long, CATS Lab, UW-Madison. No licence is stated, so do not redistribute it.",
    )

    def frames(self) -> Iterator[Frame]:
        folder = self.origin.folder()
        for scene, _, path in numbered_images(folder, "images/*", r"(Drone2|\d)_\(?(\d+)\)?\.jpg"):
            size = image_size(path)
            _, cars = read_yolo(folder / "labels" / f"{path.stem}.txt", size)
            yield Frame(name=path.stem, split=_SPLITS.get(scene, "test"), scene=scene, image=path, size=size, cars=cars)
