"""Writing the site. It makes no outside request, and works from a file."""

import hashlib
import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.resources import files as packaged
from pathlib import Path
from typing import TYPE_CHECKING

from armorbench.errors import ArmorbenchError
from armorbench.report import paper, plots
from armorbench.report.captions import number, place
from armorbench.report.folder import write_folder
from armorbench.report.site.commands import command
from armorbench.report.site.downloads import downloads
from armorbench.report.site.sections import Section, leading, sections
from armorbench.runner.ranking import Board, Trial, rank
from armorbench.runner.results import Results, Setup
from armorbench.scoring.audit import FLAGS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MANIFEST = ".armorbench-site"  # the files of the last build, which the next may replace


def report(*results: str | Path, out: str | Path) -> Path:
    """Build the site of these `results.json` files, or of all that lie under these folders. Returns its first page."""
    out, boards = Path(out), rank(*map(Results.load, _find(results)))
    if not boards:
        raise ArmorbenchError(f"No results.json with a score lies in {', '.join(map(str, results))}.")
    files = _Site(boards).files()
    if (out / _MANIFEST).is_file():
        built = set((out / _MANIFEST).read_text(encoding="utf-8").splitlines())
        for path in [path for path in out.rglob("*") if path.relative_to(out).as_posix() in built]:
            path.unlink()
    write_folder(out, {_MANIFEST: "\n".join([_MANIFEST, *files]).encode(), **files})
    return out / "index.html"


def _find(paths: Sequence[str | Path]) -> Iterator[Path]:
    for path in map(Path, paths):
        below = sorted(path.rglob("results.json")) if path.is_dir() else [path]
        yield from (each for each in below if "earlier" not in each.relative_to(path).parts)


def _slug(name: str) -> str:
    """A file name that is safe, and differs for different names."""
    safe = re.sub(r"[^a-z0-9-]+", "-", name.lower()).strip("-")[:60]
    return safe if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _machine(setup: Setup) -> str:
    return f"{setup.threads} CPU thread(s)" if setup.device == "cpu" and setup.threads else setup.device


class _Site:
    def __init__(self, boards: Sequence[Board]) -> None:
        self.boards, self.sections, self._files = boards, sections(boards), dict[str, bytes]()

    def files(self) -> dict[str, bytes]:
        from jinja2 import Environment, PackageLoader, StrictUndefined

        loader = PackageLoader("armorbench.report.site")
        templates = Environment(
            loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        templates.filters.update(
            number=number, place=place, machine=_machine, page=lambda name: f"defense-{_slug(name)}.html"
        )
        templates.globals.update(
            sections=self.sections,
            leading=leading(self.sections),
            page_of=self._page,
            flags=FLAGS,
            reported=paper.reported,
            command=command,
            copied=self._copied,
            downloads=self._downloads,
            trade_offs=self._trade_offs,
            sweeps=self._sweeps,
        )
        for section in self.sections:
            self._files[self._page(section)] = templates.get_template("section.html").render(section=section).encode()
        for defense in dict.fromkeys(name for section in self.sections for name in section.cells):
            page = templates.get_template("defense.html").render(defense=defense, summary=self._summary(defense))
            self._files[f"defense-{_slug(defense)}.html"] = page.encode()
        for name in ("site.css", "sort.js"):
            self._files[name] = (packaged("armorbench.report.site") / "templates" / name).read_bytes()
        return self._files

    def _page(self, section: Section) -> str:
        first = section.boards[0].standings[0].trials[0]
        return (
            "index.html"
            if section is self.sections[0]
            else f"{_slug(f'{section.title} {first.conditions()[2:]}')}.html"
        )

    def _summary(self, defense: str) -> str:
        setups = (
            trial.setup
            for board in self.boards
            for each in board.standings
            if each.defense == defense
            for trial in each.trials
        )
        summaries = (
            each.get("summary")
            for setup in setups
            for each in setup.plugins
            if (each["kind"], each["name"]) == ("defense", defense)
        )
        return str(next(filter(None, summaries), ""))

    def _add(self, folder: str, suffix: str, content: bytes) -> str:
        name = f"{folder}/{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
        self._files[name] = content
        return name

    def _copied(self, trial: Trial, name: str | None) -> str | None:
        path = trial.results.file(name)
        return self._add("images", path.suffix, path.read_bytes()) if path else None

    def _downloads(self, board: Board) -> dict[str, str]:
        return {suffix: self._add("tables", f".{suffix}", text.encode()) for suffix, text in downloads(board).items()}

    def _themed(self, draw: Callable[[], "Figure"]) -> list[str]:
        """A plot for light pages, and one for dark."""
        import matplotlib.style

        names = []
        for style in ("default", "dark_background"):
            with matplotlib.style.context([style, {"svg.hashsalt": "armorbench"}]):
                file = io.BytesIO()
                draw().savefig(file, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
            names.append(self._add("plots", ".svg", file.getvalue()))
        return names

    def _trade_offs(self, board: Board) -> dict[str, list[str]]:
        if len(board.standings) < 3:
            return {}
        against = {"clean recall": lambda standing: standing.clean_recall}
        if all(standing.cost("frame_milliseconds") for standing in board.standings):
            against["milliseconds a frame"] = lambda standing: standing.cost("frame_milliseconds")
        return {
            label: self._themed(partial(plots.trade_off, board, x, label, "milli" in label))
            for label, x in against.items()
        }

    def _sweeps(self) -> list[tuple[str, list[Board], list[str]]]:
        """For each setting, its sweep of the newest protocol with the most points."""
        found = sorted(plots.sweeps(self.boards), key=lambda sweep: (sweep[1][0].setup.protocol, len(sweep[1])))
        return [
            (plots.SWEEPS[name], boards, self._themed(partial(plots.sweep, name, boards)))
            for name, boards in dict(found).items()
        ]
