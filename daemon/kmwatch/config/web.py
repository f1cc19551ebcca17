"""The HTTP server and its metrics."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, HttpUrl

from kmwatch.config.base import Count, Section

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<name>[\w.-]+)):(?P<port>[0-9]{1,5})", re.ASCII)


def _split(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address.strip().removeprefix("http://").removesuffix("/"))
    if not match or int(match["port"]) > 65535:
        raise ValueError('give a host and a port, such as "127.0.0.1:9464", or "0.0.0.0:9464" for every interface')
    return match["ipv6"] or match["name"], int(match["port"])


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def host_name(address: str) -> str:
    """The host in a URL, a `Host` header or a bare name, spelt as a browser sends it."""
    address = address.strip()
    if re.fullmatch(r"[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*", address):
        return address.lower()
    host = urlsplit(address if "//" in address else f"//{address}").hostname or ""
    if not re.fullmatch(r"[\w.:*-]+", host):
        raise ValueError('give a host\'s name, such as "water.example.org" or "*.example.org"')
    return host.removesuffix(".").encode("idna").decode()


class Http(Section):
    listen: Annotated[str, AfterValidator(lambda address: join_address(*_split(address)))] = "127.0.0.1:9464"
    """HOST:PORT for the pages, the API and the metrics. Port 0 takes any free one."""
    url: HttpUrl | None = None
    """The address at which people reach the pages, such as a reverse proxy's. Alerts link to it."""
    allowed_hosts: tuple[Annotated[str, AfterValidator(host_name)], ...] = ()
    """Names to answer to, beside loopback, the listening address and that of `url`. A * matches anything."""

    @property
    def host(self) -> str:
        return _split(self.listen)[0]

    @property
    def port(self) -> int:
        return _split(self.listen)[1]


class Metrics(Section):
    max_series: Count = 30_000
    """The most series that name a station. Stations in trouble come first, and the fleet's totals are always whole."""
