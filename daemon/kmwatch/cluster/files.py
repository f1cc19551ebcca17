"""The files that set a cluster up. Writing them again keeps the passwords and the number of partitions."""

import ipaddress
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import orjson
import tomlkit
from jinja2 import Environment, PackageLoader, StrictUndefined

from kmwatch.cluster.partitions import PREFIX, Partitions, subject_of
from kmwatch.config import Settings, load
from kmwatch.errors import UserError
from kmwatch.outputs.credentials import read_secret
from kmwatch.outputs.mqtt import for_nats

_NODE = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9][a-z0-9.-]*)(?::(\d{1,5}):(\d{1,5}):(\d{1,5}))?", re.ASCII)
_LEAST_NODES = 3
_USERS = ("kmwatch", "station", "viewer", "route")
_TEMPLATES = Environment(
    loader=PackageLoader("kmwatch.cluster"), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
)
_TEMPLATES.filters["quoted"] = lambda text: orjson.dumps(str(text)).decode()


class Node(NamedTuple):
    host: str
    nats: int
    mqtt: int
    route: int

    @property
    def loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            return self.host == "localhost"


def parse_nodes(given: Sequence[str], *, tls: bool) -> list[Node]:
    mqtt = 8883 if tls else 1883
    if not given:
        return [Node("127.0.0.1", 4222 + step, mqtt + step, 6222 + step) for step in range(_LEAST_NODES)]
    nodes = []
    for text in (part.strip().lower() for each in given for part in each.split(",")):
        match = _NODE.fullmatch(text)
        ports = [int(port) for port in match.groups()[1:]] if match and match[2] else [4222, mqtt, 6222]
        if not match or not all(0 < port < 65536 for port in ports):
            raise UserError("give each --node as HOST, or as HOST:NATS_PORT:MQTT_PORT:ROUTE_PORT")
        nodes.append(Node(match[1], *ports))
    if len(nodes) < _LEAST_NODES:
        raise UserError(f"give at least {_LEAST_NODES} nodes: the log must have a majority left when one fails.")
    if len({(node.host, port) for node in nodes for port in node[1:]}) < 3 * len(nodes):
        raise UserError("nodes on one host need ports of their own: HOST:NATS_PORT:MQTT_PORT:ROUTE_PORT")
    if len({node.loopback for node in nodes}) > 1:
        raise UserError("give every node an address at which the others reach it, not a loopback one.")
    return nodes


@dataclass(frozen=True)
class Plan:
    folder: Path
    nodes: Sequence[Node]
    workers: int | None
    partitions: int | None
    tls: bool
    image: str

    @property
    def local(self) -> bool:
        """A trial on one machine, which runs from the folder itself."""
        return self.nodes[0].loopback

    def installed(self, usual: str, inside: str = "") -> Path:
        return self.folder.resolve() / inside if self.local else Path(usual)


def write(plan: Plan, base: Path | None) -> list[Path]:
    """`base` is a daemon's configuration to build on. Nothing is written unless all of it is valid."""
    config = plan.folder / "kmwatch.toml"
    earlier = load(config).cluster if config.exists() else None
    if earlier and plan.partitions not in (None, earlier.partitions):
        raise UserError(f"{config} has {earlier.partitions} partitions, and a log's number cannot change.")
    sizes = earlier.model_dump(include={"workers", "partitions"}) if earlier else {}
    sizes |= {name: size for name in ("workers", "partitions") if (size := getattr(plan, name)) is not None}
    text = _configuration(plan, base or (config if config.exists() else None), sizes)
    with TemporaryDirectory() as scratch:
        (draft := Path(scratch, config.name)).write_text(text, encoding="utf-8")
        try:
            settings = load(draft)
        except UserError as error:
            raise UserError(re.sub(rf"{re.escape(str(draft))}(, line \d+)?: ", "", str(error))) from None
    files = {config.name: text} | _render(plan, settings, text, earlier.workers if earlier else None)
    try:
        for name, content in files.items():
            _save(plan.folder / name, content)
    except OSError as error:
        raise UserError(f"cannot write in {plan.folder}: {error.strerror}") from error
    return [plan.folder / name for name in files]


def _configuration(plan: Plan, base: Path | None, sizes: dict[str, int]) -> str:
    try:
        document = tomlkit.parse(base.read_text(encoding="utf-8-sig") if base else "")
    except OSError, ValueError:
        load(base)  # which says what is wrong with the file
        raise
    home, (nats, mqtt) = plan.installed("/etc/kmwatch", "secrets"), ("tls", "mqtts") if plan.tls else ("nats", "mqtt")
    first, *others = (f"{mqtt}://{node.host}:{node.mqtt}" for node in plan.nodes)
    login = {"username": "kmwatch", "password_file": str(home / "kmwatch-password")}
    trust = {"ca_file": str(home / "ca.pem")} if plan.tls else {}
    document["broker"] = {"url": first, **login, **trust, "keepalive": "10s"}
    servers = [f"{nats}://{node.host}:{node.nats}" for node in plan.nodes]
    kept = document.unwrap().get("cluster", {})
    document["cluster"] = {"workers": 2, "partitions": 24} | kept | sizes | {"servers": servers, "brokers": others}
    return tomlkit.dumps(document)


def _render(plan: Plan, settings: Settings, config: str, before: int | None) -> dict[str, str]:
    partitions = Partitions(settings)
    workers = partitions.cluster.workers
    kept = {user: plan.folder / "secrets" / f"{user}-password" for user in _USERS}
    passwords = {
        user: (path.exists() and read_secret(None, path)) or secrets.token_urlsafe(24) for user, path in kept.items()
    }
    facts = {
        "plan": plan,
        "config": config,
        "workers": workers,
        "passwords": passwords,
        "mappings": partitions.mappings(),
        "partitioned": PREFIX,
        "outputs": subject_of(for_nats(settings.outputs.mqtt.prefix.encode()).decode()),
    }

    def render(template: str, **more: object) -> str:
        return _TEMPLATES.get_template(template).render(facts | more)

    files = {f"secrets/{user}-password": f"{password}\n" for user, password in passwords.items()}
    for number, node in enumerate(plan.nodes):
        files[f"nats/node-{number}.conf"] = render("node.conf", number=number, node=node)
    files["systemd/kmwatch@.service"] = render("worker.service")
    for worker in range(workers):
        files[f"systemd/worker-{worker}.env"] = f"KMWATCH_HTTP__LISTEN=127.0.0.1:{9464 + worker}\n"
    files["kubernetes/workers.yaml"] = render("workers.yaml")
    if before and before != workers:
        files["kubernetes/resize.yaml"] = render("resize.yaml", before=before, folders=max(before, workers))
    return files


def _save(path: Path, text: str) -> None:
    """Readable by its owner alone: most of these files hold a password, or may."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.touch(0o600)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def record_workers(config: Path, workers: int) -> None:
    document = tomlkit.parse(config.read_text(encoding="utf-8-sig"))
    document.setdefault("cluster", {})["workers"] = workers
    config.write_text(tomlkit.dumps(document), encoding="utf-8")
