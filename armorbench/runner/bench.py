"""Running jobs."""

from armorbench.registry.catalogue import Registry
from armorbench.registry.fingerprint import digest
from armorbench.runner.cast import require_used
from armorbench.runner.executor import Executor, Watcher
from armorbench.runner.graph import Task
from armorbench.runner.job import Job
from armorbench.runner.plan import Plan
from armorbench.runner.results import Results
from armorbench.runner.store import Store
from armorbench.runner.tally import tally


class Bench:
    """Jobs that are checked and planned. They share a store, so work that they have in common is done once."""

    def __init__(
        self, *jobs: Job, registry: Registry | None = None, store: Store | None = None, watcher: Watcher | None = None
    ) -> None:
        self.executor = Executor(store, watcher)
        registry, note = registry or Registry.discover(), self.executor.watcher.note
        for problem in registry.broken + registry.conflicts():
            note(problem)
        self.plans = [Plan(job, registry, note) for job in jobs or [Job()]]
        require_used(jobs, [plan.cast for plan in self.plans])

    def goals(self) -> list[Task]:
        return [task for plan in self.plans for task in plan.goals()]

    def name(self) -> str:
        """The same for the same work, and fit for a folder."""
        first, rows = self.plans[0], [(plan.defenses, plan.attacks) for plan in self.plans]
        work = digest([task.key for task in self.goals()], rows)
        return f"{first.site.name}-{first.detector.name}-{first.job.budget}-{work[:8]}"

    def work_left(self) -> list[tuple[str, float]]:
        """Each task that is not in the store, with its estimated seconds."""
        return self.executor.estimate(self.goals())

    def run(self) -> Results:
        self.executor.complete(self.goals())
        return tally(self.plans, self.executor.obtain)


def run(*jobs: Job, registry: Registry | None = None, watcher: Watcher | None = None) -> Results:
    """Train, craft and score whatever the store lacks, and return the scores of all `jobs`."""
    return Bench(*jobs, registry=registry, watcher=watcher).run()
