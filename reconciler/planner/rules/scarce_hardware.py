"""GPUs and rare features go first to the waiting jobs that need them."""

from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State
from reconciler.planner.state.hardware import needs_device
from reconciler.planner.state.nodeset import Rejections, size, union


class ScarceHardware(Rule):
    def withholds(self, state: State) -> Rejections:
        if not state.ranking.least_disruption:
            return {}
        total, fitting = size(state.nodes.all), state.shapes.fitting
        scarce = union(
            fitting[shape]
            for shape, job in state.shapes.examples.items()
            if (job.gpus or job.features or needs_device(job))
            and shape not in state.record.unschedulable
            and size(fitting[shape]) <= (total - 1 if job.gpus or needs_device(job) else total / 2)
        )
        return {"kept for jobs that need such hardware": scarce}
