import re
import subprocess
import sys
from pathlib import Path

import pytest

from armorbench import Bench, load_suite
from armorbench.protocol import BUDGETS

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")]


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def test_the_tables_are_those_of_the_committed_results():
    checked = subprocess.run([sys.executable, ROOT / "benchmarks/tables", "--check"], capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")


def test_the_budget_table_is_the_protocols():
    for name, budget in BUDGETS.items():
        efforts = " | ".join(f"{effort.steps} x {effort.crops}" for effort in (budget.training, budget.crafting))
        counts = (budget.train_frames, budget.validation_frames, budget.test_frames)
        assert (
            f"| `{name}` | {efforts} | {' / '.join(str(n or 'all') for n in counts)} |"
            in (ROOT / "docs/usage.md").read_text()
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example("usage.md", "python"), {})
    assert (tmp_path / "runs/first/patches/armor.on-da.png").is_file()


def test_the_suite_example_plans(tmp_path):
    (tmp_path / "suite.toml").write_text(example("usage.md", "toml"))
    assert [plan.geometry.area for plan in Bench(*load_suite(tmp_path / "suite.toml")).plans] == [0.2, 0.4]
