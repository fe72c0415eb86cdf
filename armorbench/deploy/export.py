"""Writing a trained detector for other tools, with its card."""

import json
from pathlib import Path

from armorbench.deploy.card import card
from armorbench.deploy.onnx import write_onnx
from armorbench.deploy.saved import Saved
from armorbench.errors import ArmorbenchError
from armorbench.files import replacing, require_new, write_atomically
from armorbench.registry.catalogue import Registry


def export(
    run: str | Path,
    to: str | Path,
    defense: str | None = None,
    *,
    job: int | None = None,
    registry: Registry | None = None,
) -> Path:
    """Write one row's weights `to` a new file, in the format that its suffix names. Returns the path of its card."""
    saved, to = Saved.open(run, defense, job, registry), Path(to).expanduser()
    row, recipe, suffix = saved.row, saved.recipe, to.suffix.lower()
    if recipe.wrappers:
        raise ArmorbenchError(
            f"'{row.defense}' is more than weights: {' and '.join(part.name for part in recipe.wrappers)} works on "
            "each frame at run time, and a file without it would not have these scores. Use 'armorbench predict'."
        )
    detector, card_path = saved.detector(), to.with_name(f"{to.name}.md")
    formats = [each for each in (detector.export_suffix, ".onnx") if each]
    if suffix not in formats:
        raise ArmorbenchError(f"{row.detector} can be written as {' or '.join(formats)}, and not as '{to.name}'.")
    require_new(to)
    require_new(card_path)
    network = saved.network(detector)
    with replacing(to) as partial:
        if suffix == ".onnx":
            classes = json.dumps(["car", *network.other_classes])
            write_onnx(
                network, partial, {"threshold": repr(row.threshold), "stride": str(network.stride), "classes": classes}
            )
        else:
            detector.export(network, partial, recipe.frame_side)
    write_atomically(card_path, card(saved, to, network).encode())
    return card_path
