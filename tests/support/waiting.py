import time


def until(condition, timeout=60):
    """Wait for `condition` to return something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(0.1)
    return result
