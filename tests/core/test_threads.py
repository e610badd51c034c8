import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from prpmi.shared.threads import one_blas_thread, spread


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_threads():
    with one_blas_thread(), threadpool_limits(2, "blas"):
        yield


def test_jobs_run_side_by_side_and_come_back_in_order(two_threads):
    both = threading.Barrier(2, timeout=30)
    assert list(spread(lambda n: (both.wait(), n)[1], range(6))) == list(range(6))


def test_blas_keeps_to_one_thread_meanwhile_and_not_after_a_failure(two_threads):
    assert list(spread(blas_threads, range(2))) == [{1}, {1}]
    with pytest.raises(ZeroDivisionError):
        list(spread(lambda n: 1 / n, range(4)))
    assert blas_threads() == {2}


def test_callers_that_overlap_leave_the_limit_as_it_was(two_threads):
    first, second = one_blas_thread(), one_blas_thread()
    assert (first.__enter__(), second.__enter__()) == (2, 1)
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert blas_threads() == {2}
