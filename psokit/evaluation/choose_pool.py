"""Which pool a run's options ask for. Each is imported only when it is used."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from psokit.config.model import DaskAddress
from psokit.evaluation.parcel import Parcel
from psokit.evaluation.pool import Pool


def open_pool(
    function: Callable[[Any], Any], workers: int, executor: Any, timeout: float | None = None
) -> Pool | None:
    """The pool that these options ask for; None to work in this process."""
    if isinstance(executor, Executor):
        from psokit.evaluation.executors import ExecutorPool

        # An initializer sets global variables in each worker, which a copy would not see.
        initialized = getattr(executor, "_initializer", None) is not None
        return ExecutorPool(Parcel(function, initialized), executor, workers)
    if isinstance(executor, DaskAddress) or hasattr(executor, "scheduler_info"):
        from psokit.evaluation.dask import DaskPool

        cluster = executor.address if isinstance(executor, DaskAddress) else executor
        return DaskPool(Parcel(function), cluster, workers)
    if executor is not None:
        from psokit.evaluation.batch_jobs import BatchJobPool

        return BatchJobPool(Parcel(function), executor, workers)
    if workers == 1 and timeout is None:
        return None
    from psokit.evaluation.processes import ProcessPool

    return ProcessPool(Parcel(function), workers, timeout)
