"""Gives each job all the nodes that it wants, the highest priority first."""

from math import ceil

from Deadline.Balancer import *  # noqa: F403
from Deadline.Scripting import *  # noqa: F403

# ruff: noqa: F405

QUEUED, RENDERING = 2, 4


def GetBalancerPluginWrapper():
    return ByPriority()


def CleanupBalancerPlugin(plugin):
    plugin.Cleanup()


class ByPriority(BalancerPluginWrapper):
    def __init__(self):
        self.BalancerAlgorithmCallback += self.BalancerAlgorithm

    def Cleanup(self):
        del self.BalancerAlgorithmCallback

    def BalancerAlgorithm(self, state):
        jobs = sorted(state.Jobs, key=lambda job: -job.Priority)
        wants = {job.ID: self.want(job) for job in jobs}
        result = BalancerTargetStruct()
        result.CloudRegionTargets = [self.fill(one, jobs, wants) for one in state.CloudRegions]
        return result

    def want(self, job):
        tasks = sum(task.Status in (QUEUED, RENDERING) for task in job.Tasks)
        nodes = min(ceil(tasks / job.ConcurrentTasks), self.GetIntegerConfigEntry("MaxPerJob"))
        if self.GetBooleanConfigEntryWithDefault("Verbose", False):
            ClientUtils.LogText(f"Job {job.ID} wants {nodes}")
        return nodes

    def fill(self, region, jobs, wants):
        costs = {group.Name: group.Cost for group in region.EnabledGroups}
        counts, budget = dict.fromkeys(costs, 0), region.Budget
        for job in jobs:
            if job.Group in costs and region.ID in job.AssetReadyRegions:
                cost = costs[job.Group]
                granted = min(wants[job.ID], int(budget // cost)) if cost else wants[job.ID]
                wants[job.ID] -= granted
                counts[job.Group] += granted
                budget -= granted * cost
        target = CloudRegionTargetStruct()
        target.RegionID = region.ID
        target.GroupTargets = [GroupTargetStruct(name, count) for name, count in counts.items()]
        return target
