"""The studio's Celery app. A frame renders until the test lets it finish."""

import redis
from celery import Celery

app = Celery(broker="redis://127.0.0.1")
app.conf.update(task_acks_late=True, worker_prefetch_multiplier=1)


@app.task(bind=True)
def render(task, frame):
    store, blade = redis.Redis(), task.request.hostname.partition("@")[2]
    store.rpush("started", f"{frame}@{blade}")
    store.sadd(f"rendering:{blade}", frame)
    store.blpop(f"finish:{frame}")
    store.srem(f"rendering:{blade}", frame)
    store.rpush("finished", frame)
