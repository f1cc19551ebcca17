"""How readings are judged: all that the engine reads."""

from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from kmcore.recipe import Distance, Recipe, Stopping, Weights
from kmwatch.config.base import Count, Duration, Number, Section
from kmwatch.config.classes import Grading
from kmwatch.config.limits import Limits
from kmwatch.events import Severity

Window = Annotated[Count, Field(ge=20, le=1_000_000)]
Sensitivity = Annotated[Number, Field(ge=0.25, le=4)]


class Model(Section):
    n_clusters: Annotated[Count, Field(le=64)] | Literal["auto"] = 5
    seeding: Literal["density", "aggregation", "k-means++", "random"] = "density"
    distance: Distance = "weighted"
    weights: Weights = "equal"
    stopping: Stopping = "error"
    delta: Annotated[Number, Field(ge=1e-9, le=1e9)] | None = None
    """The density seeding's radius, in scaled units. By default it is taken from the data."""
    tol: Annotated[Number, Field(ge=0, le=1)] = 0.01
    """Iterations end when the stopping rule's measure changes by no more than `eta` plus this share of itself."""
    eta: Annotated[Number, Field(ge=0, le=1e9)] = 0.0

    def recipe(self) -> Recipe:
        return Recipe(**self.model_dump(exclude={"enabled", "centres"}))


class ChangeModel(Model):
    enabled: bool = True


class ValueModel(Model):
    seeding: Literal["density", "aggregation", "k-means++", "random", "grades", "given"] = "density"  # type: ignore[assignment]
    weights: Weights = "miwas"
    centres: dict[str, tuple[Number, ...]] = Field(default_factory=dict)
    """For the "given" seeding: where each cluster starts, by variable. Other variables start at their mean."""


class Detection(Section):
    sensitivity: Sensitivity = 1.0
    """Higher misses less and raises more false alarms."""
    sigmas: Annotated[Number, Field(gt=0)] = 3.0
    """The score at which a reading is an anomaly."""
    warm_up: Window | Literal["auto"] = "auto"
    """Readings before the first models are in force. "auto" is 200, or 90 days of them if fewer, but at least 52."""
    window: Window = 500
    """Readings whose changes the model is fitted on."""
    value_window: Window = 500
    """Readings whose values the model is fitted on."""
    thinning: bool = True
    """Thin the windows, so that they span two weeks."""
    refit_every: Window = 4000
    refit_after: Duration = timedelta(days=14)
    """Refit after this much of the readings' own time, if that comes before `refit_every` readings."""
    rebaseline_after: Duration = timedelta(days=1)
    """A modest shift that lasts this long closes its incident as rebaselined. A gross one never does."""
    scaling: Literal["range", "z-score"] = "range"
    spread: Literal["pooled", "cluster"] = "pooled"
    """One mean and s for all clusters, or one for each."""
    alerts: Literal["evidence", "anomalies"] = "evidence"
    """Alert on the stricter checks, or on every anomaly."""
    changes: ChangeModel = ChangeModel()
    values: ValueModel = ValueModel()


class Variable(Section):
    """Settings for one variable."""

    min: Number | None = None
    max: Number | None = None
    """Limits on the water, such as a regulator's. A value beyond one alerts, and is still good data."""
    duration: Duration | None = None
    """How long the value must stay beyond a limit before that alerts."""
    margin: Annotated[Number, Field(ge=0)] = 0
    """How far inside its limit the value must come for the incident to close."""
    valid_min: Number | None = None
    valid_max: Number | None = None
    """What the sensor can measure. A value beyond it is bad data, and is never learnt."""
    sensitivity: Sensitivity | None = None
    """In place of `detection.sensitivity`."""
    severity: Severity | None = None
    """For all its incidents."""
    page: bool = True
    """If false, its values are flagged as usual, but only its limits raise alerts."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for prefix, least, most in (("", self.min, self.max), ("valid_", self.valid_min, self.valid_max)):
            if least is not None and most is not None and least > most:
                raise ValueError(f"{prefix}min is above {prefix}max")
        if self.min is not None and self.max is not None and 2 * self.margin > self.max - self.min:
            raise ValueError("the margin leaves no room between min and max, so an incident could never close")
        return self


_UNSET = Variable()


class Silence(Section):
    enabled: bool = True
    interval: Duration | None = None
    """The longest usual wait between a station's messages. By default it is learnt."""
    missed: Annotated[Number, Field(ge=1, le=1e6)] = 4
    """A station is silent after this many intervals."""
    minimum: Duration = timedelta(seconds=30)
    """A station whose interval is learnt is never silent sooner than this."""


class Policy(Section):
    detection: Detection = Detection()
    variables: dict[str, Variable] = Field(default_factory=dict)
    """By the variable's name in any letter case."""
    silence: Silence = Silence()

    def settings_of(self, variable: str) -> Variable:
        wanted = variable.casefold()
        return next((each for name, each in reversed(self.variables.items()) if name.casefold() == wanted), _UNSET)


class Group(Policy):
    """Settings for some stations, over the general ones. A station belongs to the first group that names it."""

    stations: tuple[str, ...] = Field(min_length=1)
    """Names, in which * and ? are wildcards."""


class Rules(Policy):
    groups: tuple[Group, ...] = ()
    grading: Grading | None = None
    limits: Limits = Limits()

    @property
    def policies(self) -> tuple[Policy, ...]:
        return (*self.groups, self)

    def policy_of(self, station: str) -> int:
        """The station's place in `policies`."""
        for place, group in enumerate(self.groups):
            if any(station == name or fnmatchcase(station, name) for name in group.stations):
                return place
        return len(self.groups)

    @model_validator(mode="after")
    def _check_first_centres(self) -> Self:
        for values in (policy.detection.values for policy in self.policies):
            lengths = {len(centres) for centres in values.centres.values()}
            if values.seeding == "given" and lengths != {values.n_clusters}:
                raise ValueError('seeding = "given" needs `centres`, with n_clusters numbers for each variable')
            if values.seeding == "grades" and not (
                self.grading and len(self.grading.standard.grades) == values.n_clusters
            ):
                raise ValueError('seeding = "grades" needs a [classes] section whose standard has n_clusters grades')
        return self
