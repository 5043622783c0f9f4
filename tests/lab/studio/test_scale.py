"""A real Celery queue scales its blades, by a command and by a real Prometheus."""

import json
import time

from tests.lab.base import sh, until
from tests.lab.servers.prometheus import Prometheus
from tests.lab.servers.studio import QUEUE_LENGTH

DEADLINE = {"algorithm": "deadline"}
COOLDOWN_S = 301


def test_a_celery_queue_scales_its_blades_up_and_down_and_loses_no_task(studio, farm):
    scale = {"host": "head", "command": QUEUE_LENGTH, "per_node": 2}
    studio.declare("blades", {"render": farm.group(scale=scale)}, DEADLINE)
    farm.submit(range(6))
    assert len(studio.apply()["moves"]) == len(farm.workers()) == 3
    until(lambda: sum(map(len, farm.rendering().values())) == 6)

    # The first blade falls idle, and the two others keep one frame each.
    (idle, both), *others = farm.rendering().items()
    farm.finish([*both, *(frames[0] for _, frames in others)])
    until(lambda: farm.length() == 2)
    assert not studio.apply()["moves"]

    # One node is wanted. The idle blade leaves, and a busy one once its frame is done.
    studio.head.pass_time(COOLDOWN_S)
    leaving = {move["node"]: move["busy"] for move in studio.plan()["moves"]}
    assert leaving.pop(idle) is False and list(leaving.values()) == [True]
    with studio.start("--yes") as run:
        (busy,) = leaving
        until(lambda: idle not in farm.workers())
        until(lambda: "Warm shutdown" in (farm.folder / f"{busy}.out").read_text())
        farm.finish(farm.rendering()[busy])
        assert run.wait() == 0
    assert len(farm.workers()) == 1

    farm.submit(range(6, 9))
    studio.apply()
    assert len(farm.workers()) == 2
    farm.finish([*(frame for frames in farm.rendering().values() for frame in frames), 6, 7, 8])
    until(lambda: farm.length() == 0)
    studio.apply()
    studio.head.pass_time(COOLDOWN_S)
    studio.apply()
    assert not farm.workers()
    assert sorted(map(int, farm.redis("lrange", "finished", 0, -1))) == list(range(9))
    assert farm.redis("llen", "started") == ["9"]


def test_prometheus_sizes_a_group_and_nothing_moves_on_an_unknown_value(studio, desks, prometheus):
    def declare(query):
        scale = {"prometheus": prometheus.url, "query": query, "per_node": 4, "cooldown": 0}
        studio.declare("d[01-04]", {"render": desks.group(scale=scale)}, DEADLINE)

    old = f"0 {int(time.time() - 200) * 1000}"
    metrics = {'jobs{q="a"}': 4, 'jobs{q="b"}': 5, "nan": "NaN", "negative": -1, "stopped": old}
    prometheus.export(lambda: {f"farm_{name}": value for name, value in metrics.items()})
    until(lambda: prometheus.query("sum(farm_jobs)") == ["9"])
    declare("sum(farm_jobs)")
    studio.apply()
    members = desks.having("worker")
    assert len(members) == 3

    def refused(query):
        declare(query)
        result = studio.apply(code=1)
        assert not result["moves"] and desks.having("worker") == members
        return result["problems"][0]["message"]

    assert "matches no series" in refused("sum(farm_typo)")
    assert "NaN" in refused("farm_nan")
    assert "gives 2 series" in refused("farm_jobs")
    assert "the value is -1" in refused("farm_negative")
    assert "newest sample of farm_stopped" in refused("sum(farm_stopped)")
    assert "parse error" in refused("sum(")
    prometheus.stop()
    assert "Connection refused" in refused("sum(farm_jobs)")
    prometheus.start()
    declare("sum(farm_typo) or vector(0)")
    studio.apply()
    assert not desks.having("worker")


def test_credentials_open_prometheus_and_are_written_nowhere(studio, desks):
    server = Prometheus(login=("ops", "s3cr@t"))

    def run(code, url=server.url, **scale):
        scale |= {"prometheus": url, "query": "vector(1)"}
        studio.declare("d[01-02]", {"render": desks.group(scale=scale)}, DEADLINE)
        done = studio.run("--yes", "-v", "--format", "json", code=code)
        stored = sh("find", studio.folder / "state", "-type", "f", "-exec", "zcat", "-f", "{}", "+")
        assert "d01" in stored and "s3cr" not in done.stdout + done.stderr + stored
        return json.loads(done.stdout)

    try:
        assert run(0, server.url.replace("//", "//ops:s3cr%40t@"))["moves"]
        refusal = run(1, server.url.replace("//", "//ops:s3cret@"))["problems"][0]["message"]
        assert "HTTP 401" in refusal
        studio.env["PROM"] = "ops:s3cr@t"
        assert run(0, credentials_env="PROM")["groups"]["render"]["wanted"] == 1
    finally:
        server.stop()
