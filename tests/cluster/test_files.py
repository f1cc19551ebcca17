"""What `kmwatch cluster init` writes, given to whatever can judge it without a cluster."""

import re
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kmwatch.cluster import require_extra
from kmwatch.cluster.partitions import Partitions, owners
from kmwatch.config import load
from kmwatch.errors import UserError
from tests.cluster.nodes import kmwatch, succeed
from tests.servers import ROOT

NODES = [f"--node=nats-{number}.example.org" for number in range(3)]
CLUSTER = {"servers": ["nats-0.example.org"]}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (base := folder / "base.toml").write_text('# 溶解氧\n[broker]\nurl = "old"\n[variables.do]\nmin = 2\n', "utf-8")
    succeed("cluster", "init", folder, *NODES, "--config", base, "--partitions=12")
    passwords = {path: path.read_text() for path in folder.glob("secrets/*")}
    succeed("cluster", "init", folder, *NODES, "--workers=3")
    assert {path: path.read_text() for path in folder.glob("secrets/*")} == passwords
    return folder


def test_writing_again_keeps_the_settings_and_the_partitions(written):
    settings = load(written / "kmwatch.toml")
    assert (settings.cluster.workers, settings.cluster.partitions, settings.variables["do"].min) == (3, 12, 2)
    assert "# 溶解氧" in (written / "kmwatch.toml").read_text("utf-8")
    assert "cannot change" in kmwatch("cluster", "init", written, *NODES, "--partitions=13").stderr
    assert {path.stat().st_mode & 0o077 for path in written.glob("*/*")} == {0}


def test_nats_accepts_each_node(written, program):
    for number in range(3):
        subprocess.run([program("nats-server"), "-t", "-c", written / "nats" / f"node-{number}.conf"], check=True)
        assert "\n  sync_interval: always\n" in (written / "nats" / f"node-{number}.conf").read_text()


def test_systemd_accepts_the_template_which_is_as_confined_as_the_lone_unit(written, program, tmp_path):
    text = (written / "systemd" / "kmwatch@.service").read_text()
    (tmp_path / "kmwatch@.service").write_text(text.replace("/opt/kmwatch/bin", str(Path(sys.executable).parent)))
    command = [program("systemd-analyze"), "verify", tmp_path / "kmwatch@1.service"]
    verified = subprocess.run(command, capture_output=True, text=True)
    assert (verified.returncode, "kmwatch@" in verified.stderr) == (0, False)
    lone = (ROOT / "deploy/systemd/kmwatch.service").read_text()
    assert text.partition("UMask")[2] == lone.partition("UMask")[2]
    assert re.findall(".*Cache.*|.*CACHE.*", text) == re.findall(".*Cache.*|.*CACHE.*", lone)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
@pytest.mark.parametrize("tls", [[], ["--tls"]])
def test_the_manifests_fit_kubernetes_schemas_and_hold_the_settings(tmp_path, tls):
    from kubernetes_validate import validate

    for workers in (2, 3):
        succeed("cluster", "init", tmp_path, *NODES, *tls, f"--workers={workers}")
    documents = [each for path in tmp_path.glob("kubernetes/*") for each in yaml.safe_load_all(path.read_text())]
    for document in documents:
        validate(document, "1.33", strict=True)
    kinds = {document["kind"]: document for document in documents}
    settings = kinds["Secret"]["stringData"]["kmwatch.toml"]
    assert tomllib.loads(settings) == tomllib.loads((tmp_path / "kmwatch.toml").read_text())
    assert kinds["StatefulSet"]["spec"]["replicas"] == 3
    assert kinds["PersistentVolumeClaim"]["metadata"]["name"] == "state-kmwatch-2"
    settings_volume, *states = kinds["Job"]["spec"]["template"]["spec"]["volumes"]
    assert (len(settings_volume["projected"]["sources"]), len(states)) == (1 + len(tls), 3)
    for kind in ("StatefulSet", "Job"):
        (container,) = kinds[kind]["spec"]["template"]["spec"]["containers"]
        (cache,) = [Path(each["value"]) for each in container["env"] if each["name"] == "NUMBA_CACHE_DIR"]
        assert cache.parent in [Path(each["mountPath"]) for each in container["volumeMounts"] if "readOnly" not in each]


@pytest.mark.parametrize(
    ("sources", "complaint"),
    [
        ([{"format": "thingsboard_gateway"}], "only in the body"),
        ([{"topic": "a/{station}", "station_path": "id"}], "only in the body"),
        ([{"format": "tts", "topic": "v3/+/devices/{station}/up"}], "log_qos_0 is off"),
        ([{"topic": "v1.0/{station}"}], "dots"),
        ([{"topic": "{station}/#"}], "NATS's own"),
        ([{"topic": "+/status/{station}"}], "what kmwatch publishes"),
        ([{"topic": "a/{station}"}, {"topic": "b/buoy-{station}"}], "alike"),
        ([{"topic": "a/{station}/+"}, {"topic": "a/+/{station}"}], "share topics"),
    ],
)
def test_sources_that_could_split_a_station_are_refused(sources, complaint):
    settings = load(None, cluster=CLUSTER | {"log_qos_0": False})
    with pytest.raises(UserError, match=complaint):
        Partitions(type(settings)(cluster=settings.cluster, sources=sources))


@pytest.mark.parametrize(
    ("cluster", "complaint"),
    [
        ({"servers": ["nats://me:hunter2@host"]}, "credentials"),
        ({"brokers": ["mqtt://me:hunter2@host"]}, "credentials"),
        ({"servers": ["tls://host"]}, "use TLS"),
        ({"workers": 25}, "cannot be shared"),
        ({"worker": "kmwatch-1"}, "no worker 1"),
    ],
)
def test_bad_settings_are_explained_without_their_secrets(cluster, complaint):
    with pytest.raises(UserError, match=complaint) as raised:
        load(None, cluster=CLUSTER | cluster)
    assert "hunter2" not in str(raised.value)


@given(st.integers(2, 100), st.data())
def test_shares_are_even_and_only_the_new_workers_partitions_move(partitions, data):
    workers = data.draw(st.integers(2, partitions))
    before, after = owners(partitions, workers - 1), owners(partitions, workers)
    sizes = Counter(after)
    assert len(sizes) == workers
    assert max(sizes.values()) - min(sizes.values()) <= 1
    assert {new for old, new in zip(before, after, strict=True) if old != new} == {workers - 1}


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "nats", None)
    with pytest.raises(UserError, match=re.escape(f"uv pip install --python {sys.executable} '.[nats]'")):
        require_extra()
