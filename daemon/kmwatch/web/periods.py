"""Which period a page shows, and the links that lead to others."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from kmwatch.times import DAY, SECOND, iso
from kmwatch.web import queries
from kmwatch.web.render import link
from kmwatch.web.stations import Period

Span = Literal["day", "week", "month", "year", "all"]
SPANS: dict[Span, int] = {"day": DAY, "week": 7 * DAY, "month": 31 * DAY, "year": 366 * DAY, "all": 10**18}
_FEWEST_READINGS = 200


class PeriodQuery(queries.Period):
    def within(self, whole: Period) -> Period | None:
        """The period that was asked for, if any. An end that is not given is that of `whole`."""
        if self.start is None:
            return None if self.end is None else Period(min(whole.start, self.end), self.end)
        return Period(self.start, max(whole.end, self.start) if self.end is None else self.end)


def usual_span(interval: int) -> Span:
    """The shortest that has enough readings to show a station's habits."""
    return next(span for span, length in SPANS.items() if length >= _FEWEST_READINGS * interval)


def latest(whole: Period, span: Span) -> Period:
    return Period(max(whole.start, whole.end - SPANS[span]), whole.end)


@dataclass(frozen=True, slots=True)
class View:
    """A period of one station's archive, on the page at `path` with `query`."""

    station: str
    path: str
    query: Mapping[str, str]
    shown: Period
    whole: Period
    chosen: bool
    """The reader picked it, so it stays put."""

    @property
    def moves(self) -> dict[str, str | None]:
        """Links by their labels, with None for one that would leave the archive."""
        (start, end), (first, last) = self.shown, self.whole
        length = max(end - start, SECOND)
        wider = Period(max(start - length, min(first, start)), min(end + length, max(last, end)))
        earlier, later = min(max(start - length, first), last - length), max(min(end + length, last), first + length)
        return {
            "Earlier": self._link(Period(earlier, earlier + length)) if first < start else None,
            "Zoom out": self._link(wider) if wider != self.shown else None,
            "Later": self._link(Period(later - length, later)) if end < last else None,
        }

    def export(self, path: str, **query: str) -> str:
        """The API leaves out a period's end, which a page shows."""
        return link(path, station=self.station, **_ends(Period(self.shown.start, self.shown.end + 1)), **query)

    def at(self, station: str) -> str:
        """Another station's page, for the same period."""
        return link(
            "station", name=station, **_ends(Period(self.shown.start, max(self.shown.end, self.shown.start + 1)))
        )

    def _link(self, period: Period) -> str:
        return link(self.path, **self.query, **_ends(period))


def _ends(period: Period) -> dict[str, str]:
    return {"from": iso(period.start), "to": iso(period.end)}
