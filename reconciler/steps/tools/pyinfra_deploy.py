"""Runs inside pyinfra for each host: the site's deploy, with word to steps/child.py."""

import json
import os
from pathlib import Path

from pyinfra import host, local, state
from pyinfra.api.state import BaseStateCallback
from pyinfra.operations import python

FOLDER = Path(os.environ["RECONCILE_STEP"])
LAST = "Report to reconcile"


def tell(host, event, said=""):
    line = json.dumps({"host": host.data.reconcile_node, "event": event, "said": said})
    with (FOLDER / "events").open("a") as file:
        file.write(line + "\n")


class Reconcile(BaseStateCallback):
    @staticmethod
    def operation_host_start(state, host, op_hash):
        if op_hash in state.ops[host] and LAST not in state.get_op_meta(op_hash).names:
            tell(host, "began")

    @staticmethod
    def operation_host_success(state, host, op_hash, *_):
        tell(host, "done" if LAST in state.get_op_meta(op_hash).names else "ended")

    @staticmethod
    def operation_host_error(state, host, op_hash, *_):
        tell(host, "failed")


if all(type(each).__name__ != Reconcile.__name__ for each in state.callback_handlers):
    state.add_callback_handler(Reconcile())

tell(host, "began")
try:
    local.include(host.data.reconcile_deploy)
except Exception as error:
    tell(host, "failed", f"{type(error).__name__}: {error}")
    raise
tell(host, "ended")
python.call(name=LAST, function=lambda: None)
