import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from prpmi.shared.threads import one_blas_thread, parallel_map


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_threads():
    import scipy.linalg  # noqa: F401

    with threadpool_limits(2, "blas"):
        yield


def test_jobs_run_side_by_side_and_come_back_in_order(two_threads):
    both = threading.Barrier(2, timeout=30)
    assert list(parallel_map(lambda n: (both.wait(), n)[1], range(6))) == list(range(6))


def test_blas_keeps_to_one_thread_meanwhile_and_not_after_a_failure(two_threads):
    assert list(parallel_map(blas_threads, range(2))) == [{1}, {1}]
    with pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda n: 1 / n, range(4)))
    assert blas_threads() == {2}


def test_callers_that_overlap_leave_the_limit_as_it_was(two_threads):
    inside, done = threading.Event(), threading.Event()

    def other():
        with one_blas_thread():
            inside.set()
            done.wait(30)

    thread = threading.Thread(target=other)
    with one_blas_thread():
        thread.start()
        inside.wait(30)
    done.set()
    thread.join()
    assert blas_threads() == {2}
