"""Sites that live at a pinned commit on GitHub."""

import re
from pathlib import Path

from armorbench import Origin


def pinned(name: str, repository: str, commit: str, *, credit: str, subfolder: str = "") -> Origin:
    return Origin(
        name=name,
        url=f"https://github.com/{repository}/archive/{commit}.tar.gz",
        manifest=Path(__file__).parent / "manifests" / f"{name}.sha256",
        credit=credit,
        subfolder=subfolder,
    )


def numbered_images(folder: Path, glob: str, pattern: str) -> list[tuple[str, int, Path]]:
    """Images whose names fit `pattern`, as its two groups (a prefix and a frame number) and the path, in that order."""
    matches = ((re.fullmatch(pattern, path.name), path) for path in folder.glob(glob))
    return sorted((match[1], int(match[2]), path) for match, path in matches if match)
