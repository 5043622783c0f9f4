"""GPUs and rare features go first to the waiting jobs that need them."""

from reconciler.planner.rules.rule import Rule
from reconciler.planner.state import State
from reconciler.planner.state.hardware import needs_device
from reconciler.planner.state.nodeset import NONE, Rejections, size


class ScarceHardware(Rule):
    def withholds(self, state: State) -> Rejections:
        if not state.ranking.least_disruption:
            return {}
        total, shapes, scarce = size(state.nodes.all), state.shapes, NONE
        left_out = state.record.unschedulable
        for chain in shapes.chains:
            job = chain.job
            if job.gpus or job.features or needs_device(job):
                most = total - 1 if job.gpus or needs_device(job) else total / 2
                sets = (shapes.fitting[at] for at in chain.shapes if at not in left_out)
                scarce |= next((nodes for nodes in sets if size(nodes) <= most), NONE)
        return {"kept for jobs that need such hardware": scarce}
