import logging

import pytest

from reconciler.model.algorithm import LicenseView
from reconciler.model.errors import FailedError, InputError
from reconciler.model.snapshot import Job, NodeState
from reconciler.plugins.deadline.state import state_of
from tests.support.plugins import EXAMPLES, algorithm, balancer, view

PARAM = """\
[Verbose]
Type=Boolean
Default=true
[Most]
Type=integer
Minimum=1
Default=4
[Ratio]
Type=float
[Mode]
Type=enum
Values=Conservative;Normal;
Default=Conservative
[Farms]
Type=grouplist
[Key]
Type=password
"""


def test_the_example_serves_the_highest_priority_first():
    jobs = (
        Job("1", "a", "pending", count=9, cpus=8),
        Job("2", "b", "pending", count=64, priority=90),
    )
    assert algorithm(EXAMPLES / "ByPriority")(view(*jobs)) == {
        "a": {"default": 2},
        "b": {"default": 8},
    }
    assert algorithm(EXAMPLES / "ByPriority", MaxPerJob=3)(view(*jobs))["b"] == {"default": 3}


def test_a_plugin_reads_the_policys_options_and_the_params_defaults(site, caplog):
    caplog.set_level(logging.INFO)
    body = """
        ClientUtils.LogText([
            self.GetBooleanConfigEntry("verbose"), self.GetIntegerConfigEntryWithDefault("Most", 9),
            self.GetFloatConfigEntry("Ratio"), self.GetConfigEntryWithDefault("Mode", ""),
            self.GetConfigEntry("Farms"),
            self.GetFloatConfigEntryWithDefault("Unlisted", 1.5),
        ])
        return targets(a=2)
    """
    options = {"Verbose": False, "Ratio": 0.25, "Farms": ["x", "y"]}
    assert algorithm(balancer(site, body, PARAM), **options)(view()) == {"a": {"default": 2}}
    assert caplog.messages == [
        "[Mine] [False, 4, 0.25, 'Conservative', 'x,y', 1.5]",
        "[Mine] cleaned up",
    ]


def test_the_param_file_checks_the_policys_options(site):
    with pytest.raises(InputError) as error:
        algorithm(balancer(site, "pass", PARAM), Most=0, Mode="Bold", Key=12345, verbose=True)
    assert [mistake.message.partition("options.")[2] for mistake in error.value.mistakes] == [
        "Most: must be at least 1.",
        "Mode: must be one of Conservative, Normal.",
        "Key: must be text (put it in quotes).",
        'verbose: unknown option. Did you mean "Verbose"?',
    ]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("pass", "returned no BalancerTargetStruct"),
        ("return BalancerTargetStruct(True, 'no budget')", "reported an error: no budget"),
        ("return targets(render=1)", 'unknown group "render"'),
        ("self.GetConfigEntry('Ratio')", 'the option "Ratio" is not set'),
    ],
)
def test_a_failed_cycle_is_an_error_and_never_a_target_of_zero(site, body, complaint):
    with pytest.raises(FailedError, match=complaint):
        algorithm(balancer(site, body, PARAM))(view())


@pytest.mark.parametrize(
    ("log", "answer"),
    [
        (
            "ClientUtils.LogText(traceback.format_exc())",
            "BalancerTargetStruct(CloudRegionTargets=[])",
        ),
        ("ClientUtils.LogText(f'gave up on {error}')", "targets()"),
        ("traceback.print_exc()", "targets(a=0, b=0)"),
        ("logging.exception('gave up')", "None"),
    ],
)
def test_a_logged_exception_with_no_answer_is_an_error_that_shows_it(site, log, answer):
    body = f"""
        import logging, traceback
        try:
            assert not state.Jobs, "no such farm"
        except Exception as error:
            {log}
            return {answer}
        return targets(a=0)
    """
    decide = algorithm(balancer(site, body))
    with pytest.raises(FailedError, match=r"logged an exception: .*no such farm"):
        decide(view(Job("1", "a", "pending", count=23)))
    assert decide(view()) == {"a": {"default": 0}}


def test_an_answer_stands_beside_an_exception_that_the_plugin_got_over(site):
    body = "ClientUtils.LogText('KeyError: skipped one job')\nreturn targets(a=2)"
    assert algorithm(balancer(site, body))(view()) == {"a": {"default": 2}}


def test_a_folder_with_a_bad_or_missing_param_file_says_so(site):
    folder = balancer(site, "pass", "[Most]\nType=integer\nDefault=many\n")
    with pytest.raises(InputError, match=r'Mine\.param:3: Most: the default "many" is not a whole'):
        algorithm(folder)
    (folder / "Mine.param").unlink()
    with pytest.raises(InputError, match=r"it lacks Mine\.param"):
        algorithm(folder)


def test_the_state_has_deadlines_shape():
    jobs = (
        Job("1", "a", "running", count=2, cpus=2, runs_on=("n1",), licenses=("nuke",)),
        Job("1", "a", "pending", cpus=2, licenses=("nuke",), pre_job="running", post_job="pending"),
        Job("2", "a", "blocked", priority=90, concurrent=3, regions=(), licenses=("free",)),
        Job("1", "b", "pending", nodes=2),
    )
    nodes = [NodeState("n1", "busy", "a", cpus=8), NodeState("n2", "held", "a")]
    state = state_of(view(*jobs, nodes=nodes, licenses=[LicenseView("nuke", 5, 2)]))
    first, second, other = state.Jobs
    assert [(t.Status, t.IsPreJobTask, t.IsPostJobTask, t.CloudSlave) for t in first.Tasks] == [
        (4, True, False, True),
        (2, False, False, False),
        *[(4, False, False, True)] * 2,
        (2, False, True, False),
    ]
    assert [job.ConcurrentTasks for job in state.Jobs] == [4, 3, 8]
    assert (second.Tasks[0].Status, second.AssetReadyRegions.Length, other.Tasks.Length) == (
        8,
        0,
        2,
    )
    assert [(g.Name, g.JobsIDs) for g in state.Groups] == [("a", ["2", "1"]), ("b", ["b/1"])]
    assert [
        (one.Name, one.Limit, one.UnlimitedLimit, one.NonCloudStubHolders.Length)
        for one in state.Limits
    ] == [("free", 0, True, 0), ("nuke", 5, False, 2)]
    assert [vars(slave) for slave in state.Slaves] == [
        {
            "Name": "n1",
            "CloudRegion": "default",
            "CloudSlave": True,
            "CurrentJobId": "1",
            "CurrentJobName": "1",
            "GroupName": "a",
            "SlaveLimitGroupStubs": ["nuke"],
        }
    ]
    assert len(range(state.CloudRegions[0].Budget)) == 10
