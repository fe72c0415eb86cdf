"""What `results.json` holds. `docs/results.md` describes every field."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError

from armorbench.errors import ArmorbenchError, unknown
from armorbench.patches.patch import Patch
from armorbench.runner.artifacts import Sighting
from armorbench.runner.model import Model
from armorbench.scoring.intervals import Interval


class Context(BaseModel):
    """The conditions under which scores may be compared."""

    setup: int  # index into `Results.setups`
    site: str
    synthetic: bool
    detector: str
    budget: str
    protocol: int
    split: str
    condition: str
    patch_area: float
    train_frames: int
    seed: int


class Cell(Context):
    """One defense under one attack."""

    defense: str
    attack: str
    conf: float
    conf_std: float
    ap: float
    recall: float
    recall_at_half: float
    interval: Interval | None
    aorr: float | None
    decoy_rate: float | None
    cars: int
    false_alarms: int
    blacked_out: float
    mask_iou: float | None
    scenes: dict[str, tuple[int, int]]
    curve: list[tuple[int, float]]
    patch: str | None
    picture: str | None
    placement: str | None = None
    stray_pixels: int = 0


class Row(Context):
    """One defense under all the attacks of its job."""

    defense: str
    threshold: float
    clean_recall: float
    robust_recall: float | None  # none if one of its cells failed
    worst_attack: str | None
    interval: Interval | None
    decoy_rate: float | None
    training_steps: int
    flags: list[str]
    unreliable: bool = False
    rank: int | None = None
    tied_with: list[str] = []
    cover_recall: float | None = None
    cover_decoy_rate: float | None = None
    other_classes: dict[str, tuple[int, int]] = {}
    chain: list[str] = []
    model: str | None = None


class Failure(BaseModel):
    """A cell that has no score."""

    setup: int
    defense: str
    attack: str
    error: str


class Cost(BaseModel):
    training_seconds: float
    frame_milliseconds: float


class Setup(Context):
    """Where one job's numbers came from."""

    scored_frames: int
    scale: float
    median_box: tuple[float, float]
    device: str
    precision: str
    data: str
    code: str
    versions: dict[str, str]
    plugins: list[dict[str, Any]]
    seconds: dict[str, float]
    threads: int | None = None
    costs: dict[str, Cost] = {}
    job: dict[str, Any] = {}


@dataclass(frozen=True)
class Evidence:
    """What a cell's files are drawn from."""

    patch: Patch | None
    frames: list[Sighting]


class Results(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True)

    format: Literal[1] = Field(1, alias="schema")
    cells: list[Cell]
    rows: list[Row]
    setups: list[Setup]
    failures: list[Failure] = []
    _folder: Path | None = PrivateAttr(None)
    _models: dict[tuple[int, str], Model] = PrivateAttr(default_factory=dict)
    _evidence: dict[tuple[int, str, str], Evidence] = PrivateAttr(default_factory=dict)

    @classmethod
    def load(cls, path: str | Path) -> "Results":
        """Read a `results.json`, given it or its folder."""
        file = Path(path, "results.json") if Path(path).is_dir() else Path(path)
        try:
            results = cls.model_validate_json(file.read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError, ValidationError) as error:
            raise ArmorbenchError(f"{file} is not a results file that this version reads. {error}") from error
        if not all(0 <= each.setup < len(results.setups) and results.cells_of(each) for each in results.rows):
            raise ArmorbenchError(f"{file} has a row without its setup or its cells.")
        results._folder = file.parent
        return results

    def file(self, name: str | None) -> Path | None:
        """A patch or picture beside loaded results, if it is there. A name never leads out of their folder."""
        path = (self._folder / name).resolve() if self._folder and name else None
        inside = path and self._folder and path.is_relative_to(self._folder.resolve())
        return path if path and inside and path.suffix in (".png", ".jpg") and path.is_file() else None

    def json_text(self) -> str:
        return self.model_dump_json(indent=1) + "\n"

    def cell(self, defense: str, attack: str, setup: int = 0) -> Cell:
        for failure in self.failures:
            if (failure.setup, failure.defense, failure.attack) == (setup, defense, attack):
                raise ArmorbenchError(failure.error)
        cells = {cell.attack: cell for cell in self.cells_of(self.row(defense, setup))}
        if attack not in cells:
            raise unknown("attack", attack, cells)
        return cells[attack]

    def row(self, defense: str, setup: int = 0) -> Row:
        rows = {row.defense: row for row in self.rows if row.setup == setup}
        if defense not in rows:
            failed = [each.error for each in self.failures if (each.setup, each.defense) == (setup, defense)]
            raise ArmorbenchError(failed[0]) if failed else unknown("defense", defense, rows)
        return rows[defense]

    def cells_of(self, row: Row) -> list[Cell]:
        return [cell for cell in self.cells if (cell.setup, cell.defense) == (row.setup, row.defense)]

    def attacks_of(self, row: Row) -> list[str]:
        """Those that failed too."""
        failed = [each.attack for each in self.failures if (each.setup, each.defense) == (row.setup, row.defense)]
        return [cell.attack for cell in self.cells_of(row)] + failed

    def model(self, row: Row) -> Model:
        """The row's weights and recipe, which only results fresh from `run` carry."""
        return self._models[row.setup, row.defense]

    def evidence(self, cell: Cell) -> Evidence:
        """The cell's patch and pictured frames, which only results fresh from `run` carry."""
        if not self._evidence:
            raise ArmorbenchError("These results were read from a file; their patches and pictures lie beside it.")
        return self._evidence[cell.setup, cell.defense, cell.attack]
