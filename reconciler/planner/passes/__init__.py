"""The steps of a plan. Each is a function of the state, and `plan.py` gives their order."""
