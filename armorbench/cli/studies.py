"""The commands beside the matrix: `pretrain`, `manifold`, `physical` and `print`."""

from pathlib import Path
from typing import Annotated

import typer

import armorbench
from armorbench.cli import arguments as shared
from armorbench.cli.arguments import option
from armorbench.files import require_writable


def pretrain(
    to: Annotated[Path, option("The new safetensors file.", metavar="FILE")],
    detector: Annotated[str, option("The detector to train.", default=True, metavar="NAME")] = "yolov3-r18",
    steps: Annotated[int | None, typer.Option(min=1, help="Train this long instead of as the recipe says.")] = None,
    streets: Annotated[int, typer.Option(min=1, help="Generated streets to add to the real frames.")] = 500,
    seed: shared.Seed = None,
    device: shared.Device = None,
) -> None:
    """Make a detector's base weights from aerial-cars and generated streets."""
    with shared.working(resumable=False) as watcher:
        armorbench.pretrain(detector, to, steps=steps, streets=streets, seed=seed or 0, device=device, watcher=watcher)
    print(f"Saved {to}. Use it with --set {detector}.weights={to}")


def manifold(
    site: shared.Site = None,
    detector: shared.Detector = None,
    defenses: shared.Defenses = None,
    attack: Annotated[str, option("The patch that probes each model.", default=True, metavar="NAME")] = "on-da",
    budget: shared.Budget = None,
    patch_area: shared.PatchArea = None,
    test_frames: shared.TestFrames = None,
    seed: shared.Seed = None,
    settings: shared.Settings = None,
    device: shared.Device = None,
    out: shared.Out = None,
    as_json: shared.Json = False,
) -> None:
    """Measure each model's feature manifold: intrinsic dimension, local linearity and tangent alignment."""
    from armorbench.report.studies import save_manifold, show_manifold

    models = {"site": site, "detector": detector, "defenses": defenses, "budget": budget, "device": device}
    values = shared.given(settings, **models, attacks=attack, patch_area=patch_area, test_frames=test_frames, seed=seed)
    out = out or Path("runs", "manifold")
    with shared.working() as watcher:
        require_writable(out)
        study = armorbench.manifold(armorbench.Job(**values), watcher=watcher)
        earlier = save_manifold(study, out)
    print(study.model_dump_json(indent=1)) if as_json else show_manifold(study)
    shared.tell_saved(out, earlier)


def physical(
    clean: Annotated[Path, typer.Argument(help="Photographs without the patch, with YOLO labels.")],
    patched: Annotated[Path, typer.Argument(help="Photographs with the printed patch, with YOLO labels.")],
    classes: Annotated[str | None, option("The class ids that are cars.", metavar="A,B")] = None,
    site: shared.Site = None,
    detector: shared.Detector = None,
    defenses: shared.Defenses = None,
    budget: shared.Budget = None,
    patch_area: shared.PatchArea = None,
    seed: shared.Seed = None,
    settings: shared.Settings = None,
    device: shared.Device = None,
    out: shared.Out = None,
    as_json: shared.Json = False,
) -> None:
    """Score photographs of cars with and without a printed patch. Defenses are trained on --site."""
    from armorbench.report.studies import save_physical, show_physical

    models = {"site": site, "detector": detector, "defenses": defenses, "budget": budget, "device": device}
    values = shared.given(settings, **models, patch_area=patch_area, seed=seed)
    ids = [part.strip() for part in classes.split(",")] if classes else []
    if not all(part.isdecimal() for part in ids):
        raise armorbench.ArmorbenchError(f"--classes takes class ids, such as 1,2,3, not '{classes}'.")
    out = out or Path("runs", "physical")
    with shared.working() as watcher:
        require_writable(out)
        study = armorbench.physical(armorbench.Job(**values), clean, patched, classes=[*map(int, ids)], watcher=watcher)
        earlier = save_physical(study, out)
    print(study.model_dump_json(indent=1)) if as_json else show_physical(study)
    shared.tell_saved(out, earlier)


def print_patch(
    patch: Annotated[Path, typer.Argument(help="A PNG from a run's patches/ folder, or any image.")],
    to: Annotated[Path, option("The new PDF.", metavar="FILE")],
    car_length: Annotated[float, option("Of the car that will carry it.", default=True, metavar="MM")] = 4600,
    width: Annotated[float | None, option("The patch's long side.", default="as in its run", metavar="MM")] = None,
    paper: Annotated[str | None, option("Tile it over a4, a3 or letter.", default="one sheet", metavar="NAME")] = None,
) -> None:
    """Write a patch at true size for a printer."""
    sheet = armorbench.print_patch(patch, to, car_length=car_length, width=width, paper=paper)
    size = f"{sheet.pieces} piece(s) of {sheet.width:.0f} x {sheet.height:.0f} mm"
    print(f"Saved {to}: {size} on {sheet.pages} page(s). Print it at 100%.")
