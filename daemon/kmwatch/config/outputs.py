"""Where alerts and verdicts are sent."""

from datetime import timedelta
from typing import Annotated, Self

from pydantic import Discriminator, Field, HttpUrl, Secret, SecretStr, Tag, field_validator, model_validator

from kmwatch.config.base import Duration, Location, Section
from kmwatch.config.service import Broker


class Mqtt(Section):
    enabled: bool = True
    broker: Broker | None = None
    """Where to publish, if not on the broker that the readings come from."""
    prefix: str = "kmwatch"
    """The first levels of every topic that the daemon publishes."""
    anomalies: bool = True
    readings: bool = False
    """Publish every reading with its flags."""

    @field_validator("prefix")
    @classmethod
    def _check_prefix(cls, prefix: str) -> str:
        prefix = prefix.rstrip("/")
        if not 0 < len(prefix) <= 200 or prefix[0] == "$" or not prefix.isprintable() or {"+", "#"} & set(prefix):
            raise ValueError('give topic levels without wildcards, such as "kmwatch" or "site/north/kmwatch"')
        return prefix


class Endpoint(Section):
    token: SecretStr | None = None
    """Sent as a bearer token."""
    token_file: Location | None = None
    ca_file: Location | None = None
    timeout: Duration = timedelta(seconds=30)
    """For the whole of a request."""

    @model_validator(mode="after")
    def _check_token(self) -> Self:
        if self.token and self.token_file:
            raise ValueError("give token or token_file, not both")
        return self


class Webhook(Endpoint):
    url: Secret[HttpUrl]
    """It may hold a user and password. Only its host and port are logged."""


class Alertmanager(Endpoint):
    url: Annotated[
        Annotated[Secret[HttpUrl], Tag("one")]
        | Annotated[tuple[Secret[HttpUrl], ...], Field(min_length=1), Tag("several")],
        Discriminator(lambda given: "several" if isinstance(given, list | tuple) else "one"),
    ]
    """One address, or a list of every member of an Alertmanager cluster. Each may hold a user and password."""
    hold: Duration = timedelta(seconds=320)
    """The least time for which an incident fires. Keep it above Alertmanager's group_wait and group_interval."""
    resend: Duration = timedelta(minutes=1)
    """How often open incidents are sent again."""
    labels: dict[Annotated[str, Field(pattern=r"^[a-zA-Z_][a-zA-Z0-9_]*$")], str] = Field(default_factory=dict)
    """Added to every alert."""
    status_page: HttpUrl | None = None
    """Stands for http.url, if that is not given."""

    @property
    def urls(self) -> list[str]:
        given = self.url if isinstance(self.url, tuple) else (self.url,)
        return list(dict.fromkeys(str(url.get_secret_value()) for url in given))


class Outputs(Section):
    mqtt: Mqtt = Mqtt()
    alertmanager: Alertmanager | None = None
    webhook: Webhook | None = None
