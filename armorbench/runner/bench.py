"""Running jobs."""

import re

from armorbench.errors import ArmorbenchError
from armorbench.registry.catalogue import Registry
from armorbench.registry.fingerprint import digest
from armorbench.runner.artifacts import matches_of
from armorbench.runner.cast import require_used
from armorbench.runner.cluster import Cluster
from armorbench.runner.executor import Executor, Watcher
from armorbench.runner.graph import Task
from armorbench.runner.job import Job
from armorbench.runner.plan import Plan
from armorbench.runner.results import Results
from armorbench.runner.store import Store
from armorbench.runner.tally import tally
from armorbench.scoring.metrics import average_precision

_BLIND_AP = 0.1


class Bench:
    """Jobs that are checked and planned. They share a store, so work that they have in common is done once."""

    def __init__(
        self,
        *jobs: Job,
        registry: Registry | None = None,
        store: Store | None = None,
        watcher: Watcher | None = None,
        scheduler: str | None = None,
    ) -> None:
        jobs, hardware = jobs or (Job(),), None
        self.executor = Executor(store, watcher)
        if scheduler or any(job.device == "all" for job in jobs):
            self.executor = cluster = Cluster(jobs, scheduler, self.executor.store, self.executor.watcher)
            hardware = cluster.hardware
        registry, note = registry or Registry.discover(), self.executor.watcher.note
        for problem in registry.broken + registry.conflicts():
            note(problem)
        self.plans = [Plan(job, registry, note, hardware) for job in jobs]
        require_used(jobs, [plan.cast for plan in self.plans])
        if isinstance(self.executor, Cluster):
            self.executor.check(self.plans)

    def _groundwork(self) -> list[Task]:
        return [task for plan in self.plans for task in plan.groundwork()]

    def goals(self) -> list[Task]:
        return self._groundwork() + [task for plan in self.plans for task in plan.goals()]

    def name(self) -> str:
        """The same for the same work, and fit for a folder."""
        first, rows = self.plans[0], [(plan.defenses, plan.attacks) for plan in self.plans]
        work = digest([task.key for task in self.goals()], rows)
        return re.sub(
            r"[^\w.-]+", "_", f"{first.site.title[:40]}-{first.detector.title[:40]}-{first.job.budget}-{work[:8]}"
        ).lstrip(".-")

    def work_left(self) -> list[tuple[str, float]]:
        """Each task that is not in the store, with its estimated seconds."""
        return self.executor.estimate(self.goals())

    def run(self) -> Results:
        """A plugin that fails costs its own cells, which `failures` lists. If no cell is left, that is an error."""
        self.executor.complete(self._groundwork(), later=self.goals())
        for plan in self.plans:
            self._require_eyesight(plan)
        self.executor.complete(self.goals())
        results = tally(self.plans, self.executor.obtain)
        if not results.rows:
            raise ArmorbenchError(results.failures[0].error)
        return results

    def _require_eyesight(self, plan: Plan) -> None:
        if plan.attacks == ["clean"] or plan.eyesight.key in self.executor.failures:
            return
        matches = matches_of(self.executor.obtain(plan.eyesight))
        if (precision := average_precision(matches)) < _BLIND_AP:
            raise ArmorbenchError(
                f"{plan.detector.title} finds almost no cars in the clean validation frames of {plan.site.title} "
                f"(AP {precision:.2f}, with cars {plan.geometry.median_box[0]:.0f} px long), so attacks would show "
                "nothing. Check --classes, --scale, and the labels with 'armorbench data check'. "
                "'--attack clean' runs anyway."
            )


def run(
    *jobs: Job, registry: Registry | None = None, watcher: Watcher | None = None, scheduler: str | None = None
) -> Results:
    """Train, craft and score whatever the store lacks, and return the scores of all `jobs`."""
    return Bench(*jobs, registry=registry, watcher=watcher, scheduler=scheduler).run()
