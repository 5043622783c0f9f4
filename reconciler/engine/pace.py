"""How long an apply stays, and how its caller follows and stops it."""

from collections.abc import Callable

from reconciler.model.frozen import frozen


@frozen
class Pace:
    wait_s: float = 0
    """How long to stay for busy nodes."""
    stopping: Callable[[], bool] = lambda: False
    """Once true, the moves under way are brought to rest and no more begin."""
    progress: Callable[[str, int, int], None] = lambda doing, done, total: None
    edited: Callable[[], str] = lambda: ""
    """What has changed in the site's files, if anything. Asked before each step after a wait."""
    waiting: Callable[[int], None] = lambda over: None
    """Told before each pause of a wait how many moves are over."""
    loops: bool = False
    """A later run of this process goes on with the site's steps, so this one doesn't stay."""
