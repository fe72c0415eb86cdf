"""The largest input that is accepted. `docs/your-data.md` states the same limits."""

from pathlib import Path

from armorbench.errors import ArmorbenchError

IMAGE_PIXELS = 400_000_000  # 20,000 px square
IMAGE_BYTES = 2 * 10**9
BOXES_PER_IMAGE = 200_000
LABEL_BYTES = 50 * 10**6  # one image's labels
COCO_BYTES = 10**9
SPLIT_PIXELS = 500_000_000  # held at once, at the detector's scale; a larger split is thinned evenly


def require_within(path: Path, limit: int) -> None:
    if (size := path.stat().st_size) > limit:
        raise ArmorbenchError(f"{path} has {size / 1e6:,.0f} MB, which is past the limit of {limit / 1e6:,.0f} MB.")
