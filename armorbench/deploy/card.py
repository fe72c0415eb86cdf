"""The card of an exported detector."""

from pathlib import Path

from armorbench import protocol
from armorbench.deploy.saved import Saved
from armorbench.markup import markdown_text
from armorbench.network import Network
from armorbench.scoring.audit import FLAGS


def card(saved: Saved, file: Path, network: Network) -> str:
    from jinja2 import Environment, PackageLoader

    templates = Environment(
        loader=PackageLoader("armorbench.deploy"), trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    templates.filters["text"] = markdown_text
    return templates.get_template("card.md.jinja").render(
        file=file,
        row=saved.row,
        cells=saved.results.cells_of(saved.row),
        recipe=saved.recipe,
        stride=network.stride,
        protocol=protocol,
        flags=FLAGS,
    )
