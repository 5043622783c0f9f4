"""Switching nodes off and on."""
