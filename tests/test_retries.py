import asyncio
import itertools

import pytest

from sdax_hamilton import Driver, execution


def now():
    return asyncio.get_running_loop().time()


def test_waits_grow_to_the_cap_with_jitter_and_are_logged(module_of, in_virtual_time, caplog):
    times = []

    @execution(retries=5, initial_delay=1, backoff_factor=3, max_delay=20)
    async def flaky() -> None:
        times.append(now())
        raise ConnectionError("secret")

    with pytest.raises(ConnectionError) as caught:
        in_virtual_time(Driver(module_of(flaky)).prepare("flaky").execute())
    waits = [later - earlier for earlier, later in itertools.pairwise(times)]
    for wait, most in zip(waits, [1, 3, 9, 20, 20], strict=True):
        assert most / 2 <= wait <= most + 1e-6
    assert "attempt 6 of 6" in caught.value.__notes__[0]
    assert caplog.text.count("Retrying node 'flaky'") == 5
    assert "secret" not in caplog.text


def test_thousands_of_retries_do_not_overflow(module_of, in_virtual_time):
    attempts = itertools.count()

    @execution(retries=1100)
    def flaky() -> int:
        if (attempt := next(attempts)) < 1100:
            raise TimeoutError
        return attempt

    assert in_virtual_time(Driver(module_of(flaky)).prepare("flaky").execute()) == {"flaky": 1100}


def test_a_timed_out_attempt_unwinds_before_the_next_starts(module_of, in_virtual_time):
    log = []

    @execution(timeout=2, retries=1, initial_delay=0)
    async def slow() -> None:
        log.append(("start", now()))
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(1)
            log.append(("unwound", now()))

    with pytest.raises(TimeoutError, match="timeout of 2 s"):
        in_virtual_time(Driver(module_of(slow)).prepare("slow").execute())
    assert log == [("start", 0), ("unwound", 3), ("start", 3), ("unwound", 6)]


def test_nothing_is_retried_once_the_run_is_cancelled(module_of, in_virtual_time):
    attempts = []

    @execution(retries=3, initial_delay=0)
    async def disguises() -> None:
        attempts.append(now())
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            raise ConnectionError from None

    async def main():
        async with asyncio.timeout(1):
            await Driver(module_of(disguises)).prepare("disguises").execute()

    with pytest.raises(TimeoutError):
        in_virtual_time(main())
    assert attempts == [0]


@pytest.mark.parametrize(
    "bad",
    [
        {"retries": True},
        {"retries": -1},
        {"timeout": 0},
        {"timeout": float("inf")},
        {"retryable_exceptions": BaseException},
        {"retryable_exceptions": [asyncio.CancelledError]},
        {"retryable_exceptions": "OSError"},
        {"target_": []},
        {"thread": 1},
        {"concurrency": 0},
    ],
)
def test_bad_arguments_fail_at_decoration(bad):
    with pytest.raises((TypeError, ValueError)):
        execution(**bad)
