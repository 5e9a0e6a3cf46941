"""Keeps NumPy's linear algebra within `--jobs`, also when the caller is not the CLI."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are small, so further threads would only spin. It also decorates functions."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, user_api="blas"):
        yield
