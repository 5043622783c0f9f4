"""Runs inside pyinfra, for which each list that is defined here is a group."""

import os as _os
import pickle as _pickle
from pathlib import Path as _Path

globals().update(_pickle.loads(_Path(_os.environ["RECONCILE_STEP"], "groups").read_bytes()))
