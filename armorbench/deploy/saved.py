"""A row's defended detector, read back from a run's folder."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from armorbench.contracts import Defense, Detector
from armorbench.errors import ArmorbenchError, unknown
from armorbench.network import Network
from armorbench.registry.catalogue import Registry
from armorbench.runner.model import Recipe
from armorbench.runner.results import Results, Row
from armorbench.training.pretraining import load_weights


@dataclass(frozen=True)
class Saved:
    results: Results
    row: Row
    recipe: Recipe
    models: Path  # the folder
    registry: Registry

    @classmethod
    def open(cls, run: str | Path, defense: str | None, job: int | None, registry: Registry | None) -> "Saved":
        run = Path(run).expanduser()
        results, folder = Results.load(run), run if run.is_dir() else run.parent
        row = _choose(results, defense, job)
        try:
            recipe = Recipe.model_validate_json((folder / (row.model or "models")).read_bytes())
        except (OSError, ValidationError) as error:
            raise ArmorbenchError(
                f"{folder} holds no model for '{row.defense}'. Run its command again to make one."
            ) from error
        return cls(results, row, recipe, folder / "models", registry or Registry.discover())

    def detector(self) -> Detector:
        detector: Detector = self.recipe.detector.build("detector", self.registry)
        return detector

    def network(self, detector: Detector) -> Network:
        network = detector.network()
        return (load_weights(network, self.models / self.recipe.weights) if self.recipe.weights else network).eval()

    def wrappers(self) -> list[Defense]:
        return [part.build("defense", self.registry) for part in self.recipe.wrappers]


def _choose(results: Results, defense: str | None, job: int | None) -> Row:
    rows = [row for row in results.rows if job in (None, row.setup)]
    names = list(dict.fromkeys(row.defense for row in rows))
    if defense is None:
        defense, *others = [name for name in names if name != "none"] or ["none"]
        if others:
            raise ArmorbenchError(f"This run has several rows. Choose one with --defense: {', '.join(names)}.")
    rows = [row for row in rows if row.defense.replace(" ", "") == defense.replace(" ", "")]
    if not rows:
        raise unknown("defense", defense, names)
    if len(rows) > 1:
        jobs = "; ".join(
            f"{row.setup} ({row.site}, {row.detector}, area {row.patch_area:g}, seed {row.seed})" for row in rows
        )
        raise ArmorbenchError(f"This run has '{defense}' in several jobs. Choose one with --job: {jobs}.")
    return rows[0]
