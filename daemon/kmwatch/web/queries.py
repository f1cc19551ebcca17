"""What a request may ask, checked before anything is done."""

from contextlib import suppress
from typing import Annotated, Literal, Self, get_origin

from pydantic import BeforeValidator, Field, ValidationError, model_validator
from starlette.exceptions import HTTPException
from starlette.requests import Request

from kmwatch.config.base import Section
from kmwatch.errors import UserError
from kmwatch.events import State
from kmwatch.times import iso, parse_iso
from kmwatch.views import Daemon, Detail

MOST_ROWS = 1_000_000
_Limit = Annotated[int, Field(ge=1, le=MOST_ROWS)]
_YEARS = range(parse_iso("0002-01-01"), parse_iso("9000-01-01"))
"""A time within these can be moved by any duration, and still be written."""


def parse_time(text: object) -> int:
    with suppress(ValueError):
        if isinstance(text, str) and (time := parse_iso(text.strip().upper().removesuffix(" UTC"))) in _YEARS:
            return time
    raise ValueError(f"{text!r} is not a time such as 2026-06-01, 2026-06-01T14:30 (UTC) or 2026-06-01T14:30+02:00")


Time = Annotated[int, BeforeValidator(parse_time)]


class Period(Section):
    start: Time | None = Field(default=None, alias="from")
    end: Time | None = Field(default=None, alias="to")

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.start is not None and self.end is not None and self.end <= self.start:
            raise ValueError(f"a period from {iso(self.start)} must end after that, for its end is not included")
        return self


class StationsQuery(Section):
    q: Annotated[str, Field(max_length=500)] = ""
    state: State | None = None


class StationQuery(Section):
    name: str


class IncidentQuery(Section):
    id: str


class IncidentsQuery(Period):
    station: str | None = None
    open: bool = False
    limit: _Limit = 1000
    format: Literal["json", "csv"] = "json"


class ReadingsQuery(Period):
    station: list[str] = Field(default_factory=list)
    format: Literal["json", "csv"] = "json"
    """Not Parquet, which polars writes on its own threads: a client that stalled would hold up all its other work."""


class ActionsQuery(Period):
    station: str | None = None
    incident: str | None = None
    limit: _Limit = 1000
    format: Literal["json", "csv"] = "json"


class LessonsQuery(Section):
    station: str | None = None


class RejectedQuery(Section):
    limit: _Limit = 100


def read_api_query[Query: Section](request: Request, model: type[Query]) -> Query:
    """A parameter that is unknown or repeated is refused, for ignoring it would answer some other question."""
    known = {field.alias or name: field for name, field in model.model_fields.items()}
    given: dict[str, object] = {}
    for key in request.query_params:
        if key not in known:
            raise UserError(f"unknown parameter {key!r}; {request.url.path} takes {', '.join(known) or 'none'}")
        values = request.query_params.getlist(key)
        if get_origin(known[key].annotation) is list:
            given[key] = [value for value in values if value]
        elif len(values) > 1:
            raise UserError(f"the parameter {key!r} is given more than once")
        elif values[0] or known[key].is_required():
            given[key] = values[0]
    return model.model_validate(given)


def explain(error: ValidationError) -> str:
    faults = ((".".join(map(str, each["loc"])), each["msg"].removeprefix("Value error, ")) for each in error.errors())
    return "; ".join(f"{field}: {fault}" if field else fault for field, fault in faults)


def find_station(daemon: Daemon, name: str) -> Detail:
    if (detail := daemon.detail(name)) is None:
        raise HTTPException(404, f"there is no station named {name!r}")
    return detail
