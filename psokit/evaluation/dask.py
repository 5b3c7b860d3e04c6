"""A pool on a Dask cluster."""

from __future__ import annotations

import math
import multiprocessing
import warnings
from collections import deque
from time import monotonic
from typing import Any

from psokit.errors import ConfigError, import_extra
from psokit.evaluation.abandoning import abandoned_when
from psokit.evaluation.executors import ExecutorPool
from psokit.evaluation.failure import Failure
from psokit.evaluation.parcel import Parcel
from psokit.evaluation.pool import PATIENCE, Finished


def _deliver(parcels: list[Parcel]) -> Parcel:
    return parcels[0]


def _evaluate(parcel: Parcel, argument: Any) -> Any:
    from distributed import get_worker

    worker = get_worker()
    key = worker.get_current_task()
    # Dask makes its workers daemons, which may start no processes. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    with abandoned_when(lambda: getattr(worker.state.tasks.get(key), "state", "") == "cancelled"):
        return parcel(argument)


class DaskPool(ExecutorPool):
    abandons = True

    def __init__(self, parcel: Parcel, cluster: Any, workers: int) -> None:
        self._distributed = import_extra("distributed", "dask")
        parcel.pack()
        self._owns_client = not hasattr(cluster, "submit")  # an address or a cluster
        try:
            self._client = (
                self._distributed.Client(cluster, set_as_default=False)
                if self._owns_client
                else cluster
            )
        except (OSError, ValueError) as error:
            raise ConfigError(f"cannot connect to {cluster}: {error}", "executor") from None
        super().__init__(parcel, self._client, workers)
        self.knows_size = True
        if not self._client.nthreads():
            warnings.warn("The Dask cluster has no workers yet: waiting for some.", stacklevel=1)
        # Dask rebuilds what `submit` made, but scattered data dies with its workers.
        self._shared = self._client.submit(_deliver, [parcel], pure=False)
        self._arguments: dict[Any, Any] = {}
        self._suspects: deque[Any] = deque()
        self._alone = False
        self._counted = 1, -math.inf

    def size(self) -> int:
        if monotonic() > self._counted[1] + PATIENCE:  # workers come and go
            self._counted = max(sum(self._client.nthreads().values()), 1), monotonic()
        return self._size or self._counted[0]

    @property
    def has_room(self) -> bool:
        return super().has_room and not self._suspects and not self._alone

    @property
    def busy(self) -> bool:
        return super().busy or bool(self._suspects)

    def submit(self, key: Any, argument: Any) -> None:
        self._arguments[key] = argument
        super().submit(key, argument)

    def _send(self, argument: Any) -> Any:
        # Without pure=False, equal points of a noisy objective would share one evaluation.
        return self._client.submit(_evaluate, self._shared, argument, pure=False)

    def collect(self) -> Finished:
        if self._suspects and not self._keys:
            key = self._suspects.popleft()
            self._alone = True
            super().submit(key, self._arguments[key])
        finished = super().collect()
        for key, _ in finished:
            del self._arguments[key]
            self._alone = False
        return finished

    def _lost(self, key: Any, error: Exception) -> Finished:
        if not isinstance(error, self._distributed.KilledWorker):
            return super()._lost(key, error)
        if self._alone:
            return [(key, Failure("its Dask worker died"))]
        # Dask blames every task that was queued on the dead worker, so each is retried alone.
        self._suspects.append(key)
        return []

    def withdraw(self) -> None:
        if self._keys and self._client.status == "running":
            self._client.cancel(list(self._keys))
        self._keys.clear()
        self._suspects.clear()

    def close(self) -> None:
        self.withdraw()
        if self._owns_client:
            self._client.close()
