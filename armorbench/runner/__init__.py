"""From a job to results: the task graph, the store and the executor."""
