"""The whole configuration."""

import socket
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote

from pydantic import Field, model_validator

from kmwatch.config.classes import Classes, Grading
from kmwatch.config.cluster import Cluster
from kmwatch.config.limits import Limits
from kmwatch.config.outputs import Outputs
from kmwatch.config.rules import Group, Policy, Rules
from kmwatch.config.service import Broker, State
from kmwatch.config.sources import Source
from kmwatch.config.web import Http, Metrics, join_address


class Settings(Policy):
    broker: Broker = Broker()
    cluster: Cluster | None = None
    sources: tuple[Source, ...] = Field(default=(Source(),), min_length=1)
    groups: tuple[Group, ...] = ()
    classes: Classes | None = None
    outputs: Outputs = Outputs()
    http: Http = Http()
    metrics: Metrics = Metrics()
    state: State = State()
    limits: Limits = Limits()

    @model_validator(mode="after")
    def _check_cluster(self) -> Self:
        if self.cluster:
            self.cluster.check_against(self.broker)
        return self

    @cached_property
    def rules(self) -> Rules:
        """This reads the saved class model, if there is one."""
        return self.rules_with(self.classes.resolve() if self.classes else None)

    @property
    def pages_url(self) -> str:
        """Where people reach the pages, ending in a slash."""
        http, alertmanager = self.http, self.outputs.alertmanager
        if given := http.url or (alertmanager and alertmanager.status_page):
            return str(given).rstrip("/") + "/"
        host = socket.gethostname() if http.host in ("0.0.0.0", "::") else http.host
        return f"http://{join_address(host, http.port)}/"

    def incident_url(self, incident: str) -> str:
        return f"{self.pages_url}incident?id={quote(incident, safe='')}"

    def notes(self) -> list[str]:
        """What is no error, but is worth telling the user."""
        if self.classes and self.classes.awaits_fit:
            return [f"There is no {self.classes.model} yet, so readings get no cluster; run `kmwatch classes fit`."]
        return []

    def rules_with(self, grading: Grading | None) -> Rules:
        """Each group has the general settings under its own."""
        general = self.model_dump(include=set(Policy.model_fields))
        spellings = {name.casefold(): name for name in self.variables}

        def over_general(group: Group) -> Group:
            own = group.model_dump(exclude_unset=True)
            own["variables"] = {
                spellings.get(key.casefold(), key): each for key, each in own.get("variables", {}).items()
            }
            return Group(**merged(general, own))

        return Rules(
            **general,
            groups=tuple(map(over_general, self.groups)),
            grading=grading,
            limits=self.limits,
        )


def merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key. None changes nothing."""
    both = dict(under)
    for key, value in over.items():
        if isinstance(value, dict):
            below = both.get(key)
            both[key] = merged(below if isinstance(below, dict) else {}, value)
        elif value is not None:
            both[key] = value
    return both
