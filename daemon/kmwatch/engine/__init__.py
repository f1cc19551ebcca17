"""Inputs in, verdicts and events out. The engine has no clock and does no I/O."""

from kmwatch.engine.engine import Engine
from kmwatch.engine.rehearsal import rehearse
from kmwatch.engine.snapshots import Snapshot

__all__ = ["Engine", "Snapshot", "rehearse"]
