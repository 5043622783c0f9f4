"""Services on the simulated cluster, which a group that consolidates moves only to room."""

from dataclasses import replace

from reconciler.simulation.seats import Seat, Task
from reconciler.simulation.world import World


def move_services(world: World, seat: Seat) -> None:
    if not immovable(world, seat):
        world.requeue(_services(world, seat))
        world.run_until(world.now)


def immovable(world: World, seat: Seat) -> str:
    """Why a drained node's services can't move. They are tried as its scheduler would."""
    if not (tasks := _services(world, seat)):
        return ""
    seats = (each for systems in world.seats.values() for each in systems.values())
    others = (each for each in seats if each.group == seat.group and each.open and each.reachable)
    rooms = [(replace(other.free), other) for other in others]
    for task in tasks:
        fitting = (pair for pair in rooms if pair[0].holds(task.job) and task.may_use(pair[1]))
        if not (found := min(fitting, key=lambda p: (p[0].cpus, p[1].node), default=None)):
            return f"job {task.job.id} has no room on the nodes that stay"
        found[0].charge(task.job, found[1].hardware, 1)
    return ""


def _services(world: World, seat: Seat) -> list[Task]:
    if not (seat.drained and seat.group and world.policy.groups[seat.group].driver.consolidates):
        return []
    return sorted((task for task in seat.tasks if task.job.service), key=lambda task: task.serial)
