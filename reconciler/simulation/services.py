"""Services on the simulated cluster, which a group that consolidates moves only to room."""

from reconciler.simulation.seats import Seat, Task
from reconciler.simulation.world import World


def move_services(world: World, seat: Seat) -> None:
    if not immovable(world, seat):
        world.requeue(_services(world, seat))
        world.run_until(world.now)


def immovable(world: World, seat: Seat) -> str:
    """Why a drained node's services can't move. They are tried as its scheduler would."""
    tasks = _services(world, seat)
    if seat.group and tasks and (task := world.schedulers[seat.group].without_room(tasks)):
        return f"job {task.job.id} has no room on the nodes that stay"
    return ""


def _services(world: World, seat: Seat) -> list[Task]:
    if not (seat.drained and seat.group and world.policy.groups[seat.group].driver.consolidates):
        return []
    return sorted((task for task in seat.tasks if task.job.service), key=lambda task: task.serial)
