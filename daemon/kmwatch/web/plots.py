"""The shapes of a plot, which a template draws as SVG. The pages and the report share them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from kmwatch.web.axes import WEEK, Axis, number_axis, time_axis
from kmwatch.web.marks import Mark
from kmwatch.web.render import counted, figure, moment
from kmwatch.web.tracks import FLAGS, Track, run_starts, trusted

_GAP_INTERVALS = 10
_FAR_OFF = 4
"""A doubted value this many times the others' range away is drawn at the edge, so that it does not flatten them."""
_LASTING_SHARE, _FAR_OFF_IF_LASTING = 0.025, 50
"""A stretch of such values would look like a plateau at the edge, so it must be much farther off."""
_ROOM_FOR_RANGE = 0.3
"""The expected range may widen the scale by this share of the readings' range, on each side."""

_Places = NDArray[np.int64]


class Box(NamedTuple):
    """A rectangle in percent of the plot, from its upper left corner."""

    style: str
    title: str
    left: float
    width: float
    top: float = 0
    height: float = 100


class Guide(NamedTuple):
    """A line across the plot, at a limit or a depth."""

    percent: float
    label: str


@dataclass(slots=True)
class Plot:
    x: Axis
    y: Axis
    description: str
    note: str = ""
    paths: dict[str, str] = field(default_factory=dict)
    """SVG path data by CSS class, from back to front."""
    boxes: list[Box] = field(default_factory=list)
    guides: list[Guide] = field(default_factory=list)
    shape: str = "series"
    track: Track | None = None

    @property
    def styles(self) -> set[str]:
        """What is drawn, for the legend."""
        return {name for name, path in self.paths.items() if path} | {box.style for box in self.boxes}

    @property
    def points(self) -> str:
        """The axes and the readings as JSON, from which a script shows the one under the pointer."""
        assert self.track
        readings = self.track.readings
        names = ("time", "value", "flag", *(["depth"] if self.track.depth else ["low", "high"]))
        columns = {name: np.ascontiguousarray(readings[name]) for name in names}
        axes = {"x": (self.x.start, self.x.end), "y": (self.y.start, self.y.end), "along": self.track.depth}
        return orjson.dumps(axes | columns, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def plot_track(
    track: Track | None,
    marks: Iterable[Mark] = (),
    limits: Iterable[float] = (),
    *,
    focus: tuple[int, int] | None = None,
    least_range: float = 0,
) -> Plot | None:
    """Values in the `focus` period are in place however far off. Of profiles, it alone has its flags shown."""
    if not track or not len(track.readings):
        return None
    if track.depth and focus:
        readings = track.readings
        track = replace(track, readings=readings[_within(readings, focus) | (readings["joined"] & trusted(readings))])
        if not len(track.readings):
            return None
    readings = track.readings
    time, values = readings["time"], readings["value"]
    axis, note = _value_axis(readings, _within(readings, focus), least_range)
    description = (
        f"{track.variable} from {moment(time.item(0))} to {moment(time.item(-1))}, "
        f"between {figure(values.min())} and {figure(values.max())}"
    )
    if track.depth:
        depths = number_axis(readings["depth"].min(), readings["depth"].max(), margin=0.02)
        note = f"{moment(time.item(-1))} in bold, against {track.depth}. {note}"
        levels = {
            mark.depth
            for mark in marks
            if mark.depth is not None and focus and mark.start == focus[0] and _is_on(mark, track)
        }
        guides = [Guide(depths.percent(level), figure(level) if len(levels) == 1 else "") for level in sorted(levels)]
        return Plot(axis, depths, description, note, _profiles(readings, axis, depths), [], guides, "profile", track)
    x, y = time_axis(track.slices.start, track.slices.end), axis.flipped()
    guides = [Guide(y.percent(limit), f"limit {figure(limit)}") for limit in limits if axis.start < limit < axis.end]
    return Plot(x, y, description, note, _series(track, x, y), _shade(track, marks, x), guides, track=track)


def plot_weeks(counts: Mapping[int, Mapping[str, int]], start: int, end: int) -> Plot:
    """Incidents of each kind in each week, keyed by the week's start."""
    most = max((sum(kinds.values()) for kinds in counts.values()), default=0)
    x, y = time_axis(start, end), number_axis(0, max(most, 1) * 1.1, margin=0, least_step=1).flipped()
    boxes = []
    for week, kinds in sorted(counts.items()):
        left, right, below = x.percent(week + WEEK / 20), x.percent(week + WEEK * 19 / 20), 0
        for kind, count in sorted(kinds.items(), reverse=True):
            top, bottom, below = y.percent(below + count), y.percent(below), below + count
            title = f"Week of {moment(week)[:10]}: {counted(count, f'{kind} incident')}"
            boxes.append(Box(kind, title, left, _width(left, right), top, round(bottom - top, 2)))
    return Plot(x, y, f"Incidents in each week, {most} at most", boxes=boxes, shape="weeks")


def _within(readings: NDArray[np.void], period: tuple[int, int] | None) -> NDArray[np.bool_]:
    start, end = period or (0, -1)
    return np.asarray((readings["time"] >= start) & (readings["time"] <= end))


def _is_on(mark: Mark, track: Track) -> bool:
    return not mark.variables or track.variable in mark.variables


def _value_axis(readings: NDArray[np.void], focused: NDArray[np.bool_], least_range: float) -> tuple[Axis, str]:
    values = readings["value"]
    in_place = values[trusted(readings) | focused]
    low, high = (float(end(in_place if len(in_place) else values)) for end in (np.min, np.max))

    def within(ranges: float) -> NDArray[np.bool_]:
        reach = ranges * (high - low) if high > low else np.inf
        return np.asarray((values >= low - reach) & (values <= high + reach))

    lasting = np.mean(~within(_FAR_OFF) & ~readings["maintained"]) > _LASTING_SHARE
    near = values[within(_FAR_OFF_IF_LASTING if lasting else _FAR_OFF)]
    low, high = near.min().item(), near.max().item()
    beyond = [figure(end) for end in (values.min().item(), values.max().item()) if not low <= end <= high]
    floor, room = 0 if low >= 0 else -np.inf, _ROOM_FOR_RANGE * (high - low)
    bottom, top = low, high
    if (ranged := _ranged(readings)).size:
        bottom = max(min(low, float(np.median(ranged["low"]))), low - room, floor)
        top = min(max(high, float(np.median(ranged["high"]))), high + room)
    if top - bottom < least_range:
        bottom = max((bottom + top - least_range) / 2, floor)
        top = bottom + least_range
    return number_axis(bottom, top), f"Runs off the scale, to {' and '.join(beyond)}." if beyond else ""


def _ranged(readings: NDArray[np.void]) -> NDArray[np.void]:
    """Those that had an expected range, which none has during warm-up."""
    return np.compress(np.isfinite(readings["low"]) & np.isfinite(readings["high"]), readings)


def _series(track: Track, x: Axis, y: Axis) -> dict[str, str]:
    readings = track.readings
    across, down = x.place(readings["time"]), y.place(readings["value"])
    stretch = _stretches(readings["time"], track)
    lone = np.bincount(stretch)[stretch] == 1
    return {
        "band": _band(track, x, y),
        "line": "".join(f"M{_points(across[rows], down[rows])}" for rows in _runs(stretch)),
        "lone": _dots(across[lone], down[lone]),
        **_flag_dots(readings["flag"], across, down),
    }


def _band(track: Track, x: Axis, y: Axis) -> str:
    if not len(readings := _ranged(track.readings)):
        return ""
    time = readings["time"]
    starts = run_starts(track.slices.of(time))
    top = y.place(np.maximum.reduceat(readings["high"], starts))
    bottom = y.place(np.minimum.reduceat(readings["low"], starts))
    across = x.place(time[starts])
    return "".join(
        f"M{_points(across[rows], top[rows])} {_points(across[rows][::-1], bottom[rows][::-1])}z"
        for rows in _runs(_stretches(time, track)[starts])
    )


def _profiles(readings: NDArray[np.void], x: Axis, y: Axis) -> dict[str, str]:
    def line(profile: NDArray[np.void]) -> str:
        profile = profile[np.argsort(profile["depth"], kind="stable")]
        return f"M{_points(x.place(profile['value']), y.place(profile['depth']))}h0"

    whole = readings[readings["joined"]]
    *earlier, latest = (line(whole[rows]) for rows in _runs(whole["time"]))
    dots = _flag_dots(readings["flag"], x.place(readings["value"]), y.place(readings["depth"]))
    return {"earlier": "".join(earlier), "latest": latest, **dots}


def _flag_dots(flags: NDArray[np.uint8], across: _Places, down: _Places) -> dict[str, str]:
    return {name: _dots(across[flags == flag], down[flags == flag]) for name, flag in FLAGS.items()}


def _shade(track: Track, marks: Iterable[Mark], x: Axis) -> list[Box]:
    """Marks of one style that fall on the same thousandth of the plot are drawn once."""
    marks, boxes = [mark for mark in marks if _is_on(mark, track)], {}
    for mark in (*marks, *_unmarked_maintenance(track.readings, marks)):
        end = x.end if mark.end is None else mark.end
        if mark.start <= x.end and end >= x.start:
            left, right = x.percent(mark.start), x.percent(end)
            boxes[mark.style, round(left, 1), round(right, 1)] = Box(mark.style, mark.title, left, _width(left, right))
    return list(boxes.values())


def _unmarked_maintenance(readings: NDArray[np.void], marks: Sequence[Mark]) -> Iterator[Mark]:
    """Where a station's clock is not the daemon's, the readings under maintenance lie outside its period."""
    time, unmarked = readings["time"], readings["maintained"].copy()
    for mark in marks:
        if mark.style == "maintenance":
            unmarked &= (time < mark.start) | (time > mark.end)
    for rows in _runs(unmarked.astype(np.int64)):
        if unmarked[rows.start]:
            yield Mark("maintenance", "Under maintenance", time[rows].item(0), time[rows].item(-1), ())


def _width(left: float, right: float) -> float:
    return round(max(right - left, 0.1), 2)


def _stretches(time: NDArray[np.int64], track: Track) -> _Places:
    """A number for each reading that goes up after every gap, since a line across a gap would invent readings."""
    longest = max(_GAP_INTERVALS * track.interval, 2 * track.slices.length)
    return np.cumsum(np.diff(time, prepend=time[0]) > longest)


def _runs(keys: _Places) -> Sequence[slice]:
    starts = run_starts(keys).tolist()
    return [slice(start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _points(across: _Places, down: _Places) -> str:
    return " ".join(map(str, np.column_stack([across, down]).ravel().tolist()))


def _dots(across: _Places, down: _Places) -> str:
    """A line of no length still gets its round ends, and stays round when the plot is stretched."""
    return "".join(f"M{left} {top}h0" for left, top in zip(across.tolist(), down.tolist(), strict=True))
