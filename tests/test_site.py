"""The leaderboard: its files, its pages in a real browser, and verifying what goes into it."""

import csv
import json
import re
import shlex
import shutil

import pytest
from PIL import Image
from samples import offer, smoke

from armorbench import Defense, Registry, Results, rank, report, run, save, verify

NASTY = "<img src=x onerror=alert(1)> & $_"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    root = tmp_path_factory.mktemp("published")
    registry = offer(Registry.discover(), "defense", "odd", type("Odd", (Defense,), {"__doc__": NASTY}))
    variants = {"slow": {"of": "fine-tune", "lr": 1e-4}}
    main = run(
        smoke(defenses="none,slow,armor,odd", attacks="on-t,on-da", variants=variants, options={"on-t": {"tv": 1}}),
        registry=registry,
    )
    save(main, root / "results/main")
    save(run(smoke(defenses="none", attacks="random")), root / "results/more")
    save(run(smoke(defenses="none,armor", attacks="off-t")), root / "results/ground")
    save(run(smoke(defenses="none,armor", attacks="on-t,on-da", patch_area=0.2)), root / "results/small")
    text = (root / "results/small/results.json").read_text()
    (root / "results/named").mkdir()
    (root / "results/named/results.json").write_text(
        text.replace('"site": "demo"', f'"site": "={NASTY}"').replace('"armor"', f'"={NASTY}"')
    )
    report(root / "results", out=root / "site")
    return root


def test_every_link_leads_to_a_file_of_the_site_and_names_stay_text(published):
    for page in (published / "site").glob("*.html"):
        text = page.read_text()
        assert "<img src=x" not in text
        for target in re.findall(r'(?:href|src|srcset)="([^"]*)"', text):
            assert target == "data:," or (published / "site" / target).is_file(), (page.name, target)
    assert "&lt;img src=x" in (published / "site/defense-odd.html").read_text()
    tables = {
        suffix: "".join(path.read_text() for path in published.glob(f"site/tables/*.{suffix}"))
        for suffix in ("csv", "md", "tex")
    }
    assert (",'=<img" in tables["csv"], r"=\<img" in tables["md"], r"\& \$\_" in tables["tex"]) == (True,) * 3


def test_the_downloads_hold_the_results_figures(published):
    page, results = (published / "site/index.html").read_text(), Results.load(published / "results/main")
    first = {suffix: published / "site" / re.search(rf"tables/\w+\.{suffix}", page)[0] for suffix in ("csv", "json")}
    expected = {row.defense: row.robust_recall for row in results.rows}
    with first["csv"].open() as file:
        assert {line["defense"]: float(line["robust_recall"]) for line in csv.DictReader(file)} == expected
    assert {
        line["defense"]: line["robust_recall"] for line in json.loads(first["json"].read_text())["ranking"]
    } == expected


def test_what_was_not_run_is_said_and_never_ranked(published, tmp_path):
    save(run(smoke(defenses="none,armor", attacks="random,on-t,on-da")), tmp_path / "whole")
    save(part := run(smoke(defenses="none,fine-tune", attacks="on-t,on-da")), tmp_path / "part")
    index = report(tmp_path, published / "results/small", published / "results/ground", out=tmp_path / "site")
    first, _, ground = index.read_text().partition("<h2>Patches beside the car")
    assert f"partly run</td>\n<td>≤ {part.row('fine-tune').robust_recall:.2f}<" in first
    assert re.findall(r"<b>(\S+)</b> is not ranked, .*: (.*)\.<", first) == [("fine-tune", "random")]
    assert ("off-t" in first, "the worst of: clean, off-t." in ground) == (False, True)
    (small,) = tmp_path.glob("site/demo-*.html")
    assert "Not run under these conditions: fine-tune." in small.read_text()


def test_a_cells_command_reproduces_it(published, cli):
    commands = re.findall(r"<code>(.*)</code>", (published / "site/defense-slow.html").read_text())
    (typed,) = [each for each in commands if "--attack on-da" in each]
    cell = json.loads(cli(*shlex.split(typed)[1:], "--json")[1])["cells"][1]
    assert cell["conf"] == Results.load(published / "results/main").cell("slow", "on-da").conf


def test_a_rebuild_replaces_only_its_own_files_and_copies_none_from_outside(published, tmp_path):
    shutil.copytree(published / "results/more", tmp_path / "run")
    Image.new("RGB", (9, 9)).save(tmp_path / "private.png")
    file = tmp_path / "run/results.json"
    file.write_text(file.read_text().replace("patches/none.random.png", "../private.png"))
    site = shutil.copytree(published / "site", tmp_path / "site")
    (site / "CNAME").write_text("mine")
    report(file, out=site)
    assert {path.name for path in site.glob("*.*")} == {
        ".armorbench-site",
        "index.html",
        "defense-none.html",
        "site.css",
        "sort.js",
    }
    assert ((site / "CNAME").read_text(), [*site.glob("images/*.png")]) == ("mine", [])


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_the_site_works_from_a_file(published, browser, scheme, width):
    page, trouble = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    for path in (published / "site").glob("*.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path.name
    page.goto((published / "site/index.html").as_uri())
    assert (page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)") == (
        scheme == "light"
    )
    table = page.locator(".sortable").first
    for reverse in (False, True):
        table.get_by_role("button", name="Defense").click()
        assert table.locator("tbody th a").all_inner_texts() == sorted(
            ["none", "slow", "armor", "odd"], reverse=reverse
        )
    assert (page.get_by_text("not run").first.is_visible(), page.get_by_text("paper 0.62").first.is_visible()) == (
        True,
        False,
    )
    page.locator("label[for=conf]").click()
    assert (page.locator("div.recall").is_visible(), page.get_by_text("paper 0.62").first.is_visible()) == (False, True)
    assert trouble == []


def test_a_stronger_patch_lowers_an_existing_row_and_verifies_from_its_own_folder(published, tmp_path):
    patch = shutil.copy(published / "results/main/patches/none.on-t.png", tmp_path / "mine.png")
    save(run(smoke(defenses="none", attacks="file", options={"file": {"path": patch}})), tmp_path / "submitted")
    patch.unlink()
    existing, submitted = Results.load(published / "results/more"), Results.load(tmp_path / "submitted")
    (board,) = rank(existing, submitted)
    assert (
        board.standings[0].robust_recall == submitted.cell("none", "file").recall < existing.row("none").robust_recall
    )
    assert verify(tmp_path / "submitted").problems == []


def test_a_patch_counts_only_against_rows_that_met_one_in_its_place(published):
    ground, patch = Results.load(published / "results/ground"), published / "results/main/patches/none.on-t.png"
    roof, strips = (
        run(smoke(defenses="none", attacks="file", options={"file": {"path": patch, "placement": placement}}))
        for placement in ("on", "off")
    )
    challenged, alone = rank(ground, roof, strips)
    (trial,) = next(each.trials for each in challenged.standings if each.defense == "none")
    assert [each.cells for each in trial.challenges] == [strips.cells]
    assert alone.standings[0].trials[0].cells == roof.cells


@pytest.mark.parametrize(
    ("doctor", "tolerance", "message"),
    [
        (lambda stored: None, 1e-4, "Verified: 2 cells"),
        (lambda stored: stored["cells"][1].update(conf=stored["cells"][1]["conf"] + 0.002), 1e-4, "under random: conf"),
        (lambda stored: stored["rows"][0].update(robust_recall=0.5), 0.05, "none: robust_recall is given as 0.5"),
        (lambda stored: stored["rows"][0].update(flags=["masked-gradient"]), 0.05, "flags"),
        (lambda stored: stored["cells"][1]["scenes"].update({"test-0": [90, 90]}), 0.05, "not that of its scenes"),
        (lambda stored: stored["cells"].pop(), 0.05, "under random is missing"),
        (lambda stored: stored["setups"][0].update(budget="standard"), 0.05, "budget is given as standard"),
        (lambda stored: stored["cells"][1].update(patch="gone.png"), 0.05, "gone.png is missing"),
    ],
)
def test_verify_fails_on_a_doctored_result(published, cli, tmp_path, doctor, tolerance, message):
    file = shutil.copytree(published / "results/more", tmp_path / "run") / "results.json"
    doctor(stored := json.loads(file.read_text()))
    file.write_text(json.dumps(stored))
    status, out, _ = cli("verify", file, "--tolerance", tolerance)
    assert (status, message in out) == (not message.startswith("Verified"), True)


def test_verify_fails_on_another_patch(published, tmp_path):
    folder = shutil.copytree(published / "results/more", tmp_path / "run")
    shutil.copy(published / "results/main/patches/none.on-t.png", folder / "patches/none.random.png")
    assert "is not the patch that was scored" in verify(folder).problems[0]
