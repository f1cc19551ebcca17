"""What happened and what people did, as it is marked on plots."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kmwatch.events import Alert
from kmwatch.views import Action
from kmwatch.web.render import deed, moment, period, said


class Mark(NamedTuple):
    style: str
    title: str
    start: int
    end: int | None
    variables: Sequence[str]
    """Those on whose plots it is drawn. None at all means every one."""
    depth: float | None = None


def marks_of(incidents: Iterable[Alert], actions: Iterable[Action] = ()) -> list[Mark]:
    marks = [
        Mark(
            each["kind"],
            f"{each['kind'].capitalize()}, {moment(each['started'])}: {said(each)}",
            *period(each),
            each["variables"],
            each["depth"],
        )
        for each in incidents
    ]
    for action in actions:
        title = f"{deed(action)}{f': {action.note}' if action.note else ''}"
        variables = [action.variable] if action.variable else []
        if action.action == "maintenance":
            if action.until > action.start:
                marks.append(Mark("maintenance", title, action.start, action.until, variables))
        elif action.note or action.action == "rebaseline":
            marks.append(Mark("remark", title, action.start, action.start, variables))
    return marks
