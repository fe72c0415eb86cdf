"""What several commands share: the options that describe a job, and the frame around long work."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import armorbench
from armorbench.errors import ArmorbenchError
from armorbench.protocol import BUDGETS, PATCH_AREA

if TYPE_CHECKING:
    from armorbench import Watcher


def option(help: str, *names: str, default: str | bool = False, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, show_default=default, metavar=metavar)


Site = Annotated[
    str | None, option("By name, or your own export.", default="demo, which is synthetic", metavar="NAME|PATH")
]
Detector = Annotated[
    str | None, option("By name, or a .pt or .weights file.", default="yolov3-r18", metavar="NAME|FILE")
]
Defenses = Annotated[
    list[str] | None, option("The rows. A+B stacks two.", "--defense", default="armor", metavar="A,B|all")
]
Classes = Annotated[str | None, option("The classes that are cars, by name or id.", metavar="A,B")]
Run = Annotated[Path, typer.Argument(help="A run's folder.", metavar="RUN")]
RowName = Annotated[str | None, option("The row.", "--defense", default="the only defended one", metavar="NAME")]
JobNumber = Annotated[int | None, option("Which of a suite's jobs, from 0.", "--job", metavar="N")]
Budget = Annotated[str | None, option(f"One of {', '.join(BUDGETS)}.", default="quick", metavar="NAME")]
PatchArea = Annotated[float | None, option("Share of a car's box under the patch.", default=str(PATCH_AREA))]
TrainFrames = Annotated[int | None, option("Use this many training frames.", metavar="N")]
TestFrames = Annotated[int | None, option("Score this many frames.", metavar="N")]
Seed = Annotated[int | None, option("Decides every random draw.", default="0", metavar="N")]
Settings = Annotated[list[str] | None, option("Set a plugin's option.", "--set", metavar="NAME.OPTION=VALUE")]
Device = Annotated[
    str | None, option("cpu, cuda, cuda:N, or for run: all GPUs.", default="the best present", metavar="D")
]
Out = Annotated[Path | None, option("Where the files go.", default="a folder under runs/", metavar="DIR")]
Json = Annotated[bool, option("Print JSON instead of tables.", "--json")]


def given(settings: list[str] | None, **values: Any) -> dict[str, Any]:
    """The arguments of a `Job`: what the user typed, and nothing else."""
    options: dict[str, dict[str, str]] = {}
    for setting in settings or []:
        target, equals, value = setting.partition("=")
        plugin, dot, name = target.strip().partition(".")
        if not (equals and dot and plugin and name):
            raise ArmorbenchError(f"Write --set as NAME.OPTION=VALUE, such as armor.lr=0.001, not '{setting}'.")
        options.setdefault(plugin, {})[name.replace("-", "_")] = value.strip()
    return {name: value for name, value in {**values, "options": options}.items() if value is not None}


@contextlib.contextmanager
def working(resumable: bool = True) -> Iterator["Watcher"]:
    """Show progress, and keep whatever plugins print away from stdout, which holds the results."""
    try:
        with contextlib.redirect_stdout(sys.stderr), armorbench.LiveProgress() as watcher:
            yield watcher
    except KeyboardInterrupt:
        tell("Stopped." + " Finished work is stored: the same command resumes." * resumable)
        raise typer.Exit(130) from None


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def tell_saved(folder: Path, earlier: Path | None) -> None:
    if earlier:
        tell(f"What {folder} held before is now in {earlier}")
    tell(f"Saved in {folder}")
