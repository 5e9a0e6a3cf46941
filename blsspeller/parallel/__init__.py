"""Run tasks on one core, on a pool of processes or on a Dask cluster, behind one interface."""

from blsspeller.errors import BlsspellerError
from blsspeller.parallel.executor import Executor, SerialExecutor, affordable_jobs
from blsspeller.parallel.resources import Resources, format_size, parse_size

__all__ = ["Executor", "Resources", "format_size", "open_executor", "parse_size"]


def open_executor(resources: Resources | None = None) -> Executor:
    """The executor that the resources call for. Use it in a `with` block, which ends its work."""
    resources = resources or Resources()
    if resources.scheduler is not None:
        try:
            from blsspeller.parallel.cluster import DaskExecutor
        except ModuleNotFoundError as error:
            raise BlsspellerError(
                "--scheduler needs Dask: pip install 'blsspeller[cluster]'"
            ) from error
        return DaskExecutor(resources)
    jobs = affordable_jobs(resources)
    if jobs == 1:
        return SerialExecutor(resources)
    from blsspeller.parallel.pool import PoolExecutor

    return PoolExecutor(resources, jobs)
