"""Public data at a pinned origin, and downloading it."""

import tarfile
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from armorbench.errors import ArmorbenchError
from armorbench.files import data_dir, sha256

Downloaded = Callable[[int, int], None]  # told the bytes so far and the total, which is 0 if unknown


class Download(Protocol):
    """Something that a plugin needs and the user must ask for."""

    @property
    def credit(self) -> str: ...

    def fetch(self, downloaded: Downloaded) -> Path: ...


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Files inside a `.tar.gz` with one top folder, as GitHub serves a commit."""

    name: str  # of the folder under the data directory
    url: str
    manifest: Path  # the files to keep, as `sha256sum` lists them
    credit: str
    subfolder: str = ""  # of the archive, to which the manifest's paths are relative

    def folder(self) -> Path:
        """Where the fetched files are."""
        folder = data_dir() / self.name
        if not folder.is_dir():
            raise ArmorbenchError(
                f"'{self.name}' is not in {data_dir()}. Run 'armorbench data fetch {self.name}', "
                "or point ARMORBENCH_DATA at the folder that holds it."
            )
        return folder

    def fetch(self, downloaded: Downloaded = lambda done, total: None) -> Path:
        """Download and check the files, unless they are there. The folder appears complete or not at all."""
        folder = data_dir() / self.name
        if folder.is_dir() and any(folder.iterdir()):
            self._check(folder, f"{folder} differs from its origin", "Move the folder away to fetch it afresh.")
            return folder
        data_dir().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{self.name}-", dir=data_dir()) as scratch:
            archive, unpacked = Path(scratch, "archive"), Path(scratch, "unpacked")
            try:
                self._download(archive, downloaded)
                self._unpack(archive, unpacked)
            except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
                raise ArmorbenchError(f"Could not download {self.url}: {error}. Nothing was kept.") from error
            self._check(unpacked, f"{self.url} did not give the pinned content", "Nothing was kept.")
            unpacked.replace(folder)
        return folder

    def _digests(self) -> dict[str, str]:
        rows = (line.split("  ", 1) for line in self.manifest.read_text(encoding="utf-8").splitlines())
        return {name: digest for digest, name in rows}

    def _download(self, archive: Path, downloaded: Downloaded) -> None:
        import pooch  # slow to import, and only this command needs it

        pooch.HTTPDownloader(progressbar=_Meter(downloaded), chunk_size=1 << 16)(self.url, str(archive), None)

    def _unpack(self, archive: Path, folder: Path) -> None:
        # Only names from the manifest reach the disk, so an archive cannot choose where it is written.
        wanted = {Path(self.subfolder, name).parts: folder / name for name in self._digests()}
        with tarfile.open(archive, "r:gz") as tar:
            for member in tar:
                target = wanted.get(Path(member.name).parts[1:])
                if target and member.isfile() and (content := tar.extractfile(member)):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(content.read())

    def _check(self, folder: Path, problem: str, remedy: str) -> None:
        digests = self._digests().items()
        bad = [name for name, digest in digests if not (folder / name).is_file() or sha256(folder / name) != digest]
        if bad:
            raise ArmorbenchError(f"{problem}: {len(bad)} file(s) missing or changed, first '{bad[0]}'. {remedy}")


class _Meter:
    """The part of tqdm's interface that pooch drives."""

    def __init__(self, downloaded: Downloaded) -> None:
        self.downloaded, self.done, self.total = downloaded, 0, 0

    def update(self, count: int) -> None:
        self.done += count
        self.downloaded(self.done, self.total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass
