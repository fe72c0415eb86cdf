import pytest
from samples import SMALL, du_download

from armorbench import ArmorbenchError, Bench, Registry, load_suite, run, save

SUITES = Registry.discover().names("suite")
# The race costs seconds a row at any budget, and has its own tests.
RACING = [name for name in SUITES if any("adaptive" in job.attacks for job in load_suite(name))]


@pytest.mark.parametrize("name", RACING)
def test_the_suite_plans_each_of_its_rows(name, request):
    if name == "leaderboard":
        request.getfixturevalue("sam_weights")
    bench = Bench(*load_suite(name, budget="smoke", site="demo", options=SMALL))
    for plan in bench.plans:
        assert (plan.failures, [*plan.rows][: len(plan.job.defenses)]) == ({}, [*plan.job.defenses])
        trainings = [task.key for row in plan.rows for task in plan.training(row) if task.label == f"train {row}"]
        assert len(trainings) == len(set(trainings)) > 1


@pytest.mark.parametrize("name", [name for name in SUITES if name not in RACING])
def test_the_suite_runs_at_the_smoke_budget(name, tmp_path, request):
    jobs = load_suite(name)
    rows = {row for job in jobs for row in job.defenses}
    options = {"smoothing": {"samples": 3}} if "smoothing" in rows else {}
    if "pad-s" in rows:
        request.getfixturevalue("sam_weights")
        options["pad-s"] = {"size": 128}
    if name == "du":
        options |= {"du": {"folder": du_download(tmp_path)}}
        jobs = load_suite(name, budget="smoke", detector="yolov3-r18", options=options)
    elif name == "labels":
        jobs = load_suite(name, budget="smoke", site="demo", options={"demo": {"streets": 4, "shots": 26}})
    else:
        jobs = load_suite(name, budget="smoke", site="demo", test_frames=4, options=options | SMALL)
    results = run(*jobs)
    save(results, tmp_path / "out")
    assert {row.defense for row in results.rows} >= rows
    for index, job in enumerate(jobs):
        assert {cell.attack for cell in results.cells if cell.setup == index} >= {"clean", *job.attacks}
    assert results.failures == []
    plots = [path.name for path in (tmp_path / "out").glob("*.png")]
    assert plots == {"labels": ["train-frames.png"], "patch-area": ["patch-area.png"]}.get(name, [])


def test_table_3_runs_on_the_real_sites(real_data):
    results = run(*load_suite("table-3", budget="smoke", defenses="none"))
    assert [(setup.site, setup.detector, setup.condition) for setup in results.setups] == [
        ("madison", "yolov3-r18", "weather"),
        ("junkyard", "yolov3-r18", "none"),
        ("madison", "yolo11n", "none"),
    ]
    assert results.row("none", setup=1).interval is None  # one scene


def test_each_ablation_of_table_2_trains_differently():
    results = run(*load_suite("table-2", budget="smoke", site="demo", options=SMALL))
    assert len({results.cell(row.defense, "on-t").conf for row in results.rows}) == 6


def test_a_job_overrides_its_suite_and_the_caller_overrides_both(tmp_path):
    text = 'seed = 1\nbudget = "full"\noptions.armor.lr = 0.1\n[[job]]\nseed = 2\noptions.armor.raw = 2\n[[job]]\n'
    (tmp_path / "mine.toml").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    first, second = load_suite(tmp_path / "mine.toml", budget="smoke", options={"armor": {"lr": 0.2}})
    assert (first.seed, first.budget, first.options) == (2, "smoke", {"armor": {"lr": 0.2, "raw": 2}})
    assert (second.seed, second.options) == (1, {"armor": {"lr": 0.2}})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('defences = ["armor"]', "Did you mean 'defenses'"),
        ("patch-area = 0.2", "Did you mean 'patch_area'"),
        ("site = madison", "line 1"),
        ("[job]\nseed = 1", r"\[\[job\]\]"),
        ("seed = 1.5", "seed cannot be 1.5"),
        ("", "no settings"),
    ],
)
def test_a_mistake_in_a_suite_names_the_file_and_cause(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ArmorbenchError, match=rf"mine\.toml.*{cause}"):
        load_suite(tmp_path / "mine.toml")


def test_an_option_of_a_plugin_reaches_its_variants_unless_they_set_it():
    (job,) = load_suite("table-2", site="demo", defenses="wt-rp", options={"armor": {"lr": 0.5, "masked": 9}})
    (member,) = Bench(job).plans[0].chain("wt-rp")
    assert (member.plugin.lr, member.plugin.masked) == (0.5, 0)
