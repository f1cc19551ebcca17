"""Turns the checks' evidence into incidents, which are what people are told of.

A check's evidence in a variable is a `Symptom`. A variable's symptoms are under a `Watch`, and an `Incident` has a
watch on each of its variables. All three are in `station`. Nothing here knows a check but by what it declares.

- `review` goes through the rows, and `visit` is what the steps below share of one.
- `opening` decides which incident evidence joins, or that it is news.
- `following` flags the values under a watch, and ends the watches that are over.
- `watching` and `acceptance` are one watch's own affairs: whether it goes on, comes back, or has become normal.
- `ending` closes incidents, and `manners` has the numbers that steer all this.
"""

from kmwatch.engine.incidents.acceptance import accept
from kmwatch.engine.incidents.ending import dismiss
from kmwatch.engine.incidents.review import review
from kmwatch.engine.incidents.visit import Review

__all__ = ["Review", "accept", "dismiss", "review"]
