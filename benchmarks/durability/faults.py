"""Send the same readings through an undisturbed daemon and a tormented one, and compare all that comes out.

python -m benchmarks.durability.faults
"""

import argparse
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from benchmarks.durability.traffic import mixed_traffic
from tests.servers import Kmwatch, Mosquitto, wait_for


@contextmanager
def file_size_limit(daemon):
    """Writes fail as on a full disk, for any user. The limit leaves room for the daemon's log."""
    pid = daemon.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (daemon.log_file.stat().st_size + 10_000, usual[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)


@contextmanager
def filled_disk(daemon):
    """Only for a state folder on a small file system of its own."""
    filler = daemon.state.parent / "filler"
    with filler.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
    yield
    filler.unlink()


@contextmanager
def small_disk(folder):
    folder.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def publish_while_held(broker, daemon, messages):
    os.kill(daemon.process.pid, signal.SIGSTOP)
    broker.publish(messages)
    os.kill(daemon.process.pid, signal.SIGCONT)


def kill(broker, daemon, messages, chance):
    """While it works through a backlog and more arrives; one time in five, again while it recovers."""
    half = len(messages) // 2
    publish_while_held(broker, daemon, messages[:half])
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(broker.publish, messages[half:])
        time.sleep(chance.uniform(0, len(messages) * 30e-6))
        daemon.kill()
        sending.result()
    began = time.monotonic()
    daemon.start()
    if chance.random() < 0.2:
        took = time.monotonic() - began
        daemon.kill()
        daemon.launch()
        time.sleep(chance.uniform(0.6, 1) * took)  # recovery comes last, after the imports
        daemon.kill()
        daemon.start()


def restart_broker(broker, daemon, messages, chance):
    publish_while_held(broker, daemon, messages)
    time.sleep(chance.uniform(0, len(messages) * 20e-6))
    broker.stop()
    broker.start()


def fill_disk(broker, daemon, messages, full):
    with full(daemon):
        broker.publish(messages)
        wait_for(lambda: "cannot write" in daemon.get("/readyz").text, "the daemon to say that it cannot store")
    wait_for(daemon.up, "the daemon to store again")


def run(folder, messages, *, kills=0, restarts=0, full_disks=0, tmpfs=False, seed=0):
    """Return all that must not depend on the faults, and how many duplicates the daemon dropped."""
    chance = random.Random(seed)
    faults = [kill] * kills + [restart_broker] * restarts
    chance.shuffle(faults)
    faults[1:1] = [fill_disk] * full_disks  # early, while the state still grows and so needs new blocks
    with ExitStack() as stack:
        state = stack.enter_context(small_disk(folder / "disk")) / "state" if tmpfs else None
        broker = stack.enter_context(Mosquitto(folder / "broker"))
        heard = stack.enter_context(broker.collect("kmwatch/alerts/#", "kmwatch/anomalies/#"))
        daemon = stack.enter_context(Kmwatch(folder / "daemon", broker.url, state=state))
        share = len(messages) // (len(faults) + 1)
        for number, fault in enumerate(faults):
            how = (filled_disk if tmpfs else file_size_limit) if fault is fill_disk else chance
            fault(broker, daemon, messages[number * share : (number + 1) * share], how)
        broker.publish([*messages[len(faults) * share :], ("stations/last/readings", {"time": 1_600_000_000, "ph": 7})])
        wait_for(lambda: "last" in daemon.stations(), "the last reading", timeout=600)
        daemon.wait_until_sent()
        heard.catch_up()
        stations = daemon.stations()
        del stations["last"]
        result = {
            "readings by station": {name: entry["readings"] for name, entry in stations.items()},
            "states by station": {name: entry["state"] for name, entry in stations.items()},
            "alerts heard": {each.payload for each in heard.messages if "/alerts/" in each.topic},
            "anomalies heard": {each.payload for each in heard.messages if "/anomalies/" in each.topic},
            "incidents stored": sorted(daemon.get("/api/incidents?limit=1000000").json(), key=lambda each: each["id"]),
            "readings archived": daemon.get("/api/readings?format=csv").raise_for_status().text.splitlines()[1:],
        }
        for total in ("readings", "anomalies", "incidents", "rejected"):
            result[f"kmwatch_{total}_total"] = int(daemon.metric(f"kmwatch_{total}_total"))
        return result, int(daemon.metric("kmwatch_duplicates_total"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"readings": 200_000, "stations": 40, "kills": 50, "restarts": 5, "seed": 0}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    parser.add_argument("--tmpfs", action="store_true", help="fill a real file system (needs root)")
    options = parser.parse_args()
    rows = options.readings // options.stations
    messages = mixed_traffic(options.stations, rows, options.seed)
    faults = {"kills": options.kills, "restarts": options.restarts, "full_disks": 1}
    print(f"{rows * options.stations} readings in {len(messages)} messages; {faults}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        calm, calm_duplicates = run(Path(folder, "calm"), messages)
        rough, duplicates = run(Path(folder, "rough"), messages, **faults, tmpfs=options.tmpfs, seed=options.seed)
    print(f"{'':26}{'undisturbed':>12}{'with faults':>12}")
    for name in calm:
        sizes = "".join(f"{each if isinstance(each, int) else len(each):12}" for each in (calm[name], rough[name]))
        print(f"{name:26}{sizes}  {'identical' if calm[name] == rough[name] else 'DIFFERENT'}")
    print(f"{'duplicates dropped':26}{calm_duplicates:12}{duplicates:12}")
    counted = set(rough["readings by station"].values()) == {rows}
    print("Every reading counted once." if counted else "READINGS WERE LOST OR COUNTED TWICE.")
    sys.exit(not (counted and calm == rough))


if __name__ == "__main__":
    main()
