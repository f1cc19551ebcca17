"""From publishing a faulty reading to receiving its alert, while the whole fleet falls due for a refit."""

import time
from contextlib import closing

import numpy as np
import orjson
import psutil

from benchmarks.speed.backlog import warm_daemon
from benchmarks.speed.fleet import FULL, Fleet
from benchmarks.speed.sender import Sender, packets
from kmwatch.config.rules import Rules
from kmwatch.engine import Engine

FEWEST_ROUNDS = 600
"""A refit is to be done within 512 readings of falling due."""
FEWEST_MESSAGES = 500_000
FAULT_EVERY = 1009
"""Messages; a prime, so that the faults fall on different stations."""
FAULT_SIZE = 30
BEAT_SECONDS = 0.002


def _just_before_a_refit() -> int:
    """A length of history after which a refit falls due within the first rounds."""
    engine, batch, due = Engine(Rules()), Fleet(1, FULL).records[0].batch("s"), []
    engine.on_fit = lambda fit: due.append(engine.rows_given) or fit()
    for start in range(0, len(batch), 10):
        engine.apply(batch.take(slice(start, start + 10)))
        engine.fit_ahead()
    return next(rows for rows in due if rows > FULL) - 30


def measure(stations: int, rate: float) -> tuple[np.ndarray, float, float]:
    """Each alert's wait in milliseconds, the number of refits meanwhile, and the broker's share of a core."""
    rounds = max(FEWEST_ROUNDS, FEWEST_MESSAGES // stations)
    fleet = Fleet(stations, rounds, history=_just_before_a_refit(), in_step=True)
    messages, faults = list(fleet.messages(range(rounds))), {}
    variables = fleet.records[0].variables
    for place in range(0, len(messages), FAULT_EVERY):
        topic, payload = messages[place]
        # Each of a station's faults is in another variable, since those that recur become one standing incident.
        reading = orjson.loads(payload)
        reading[variables[place // (FAULT_EVERY * stations) % len(variables)]] += FAULT_SIZE
        messages[place], faults[topic.split("/")[1], reading["time"]] = (topic, orjson.dumps(reading)), place
    made = packets(messages)
    del messages

    with warm_daemon(fleet) as (broker, daemon), broker.collect("kmwatch/alerts/#") as alerts:
        before = daemon.metric("kmwatch_refit_seconds_count")
        (of_broker := psutil.Process(broker.process.pid)).cpu_percent()
        with closing(Sender(broker.port)) as sender:
            started, sent = time.monotonic(), 0
            while sent < len(made):
                due = int((time.monotonic() - started) * rate)
                sender.send(made[sent:due])
                sent = due
                time.sleep(BEAT_SECONDS)
        daemon.wait_for_readings(len(made))
        busy = of_broker.cpu_percent()
        daemon.wait_until_sent()
        alerts.catch_up()
        refits = daemon.metric("kmwatch_refit_seconds_count") - before
    # A wait runs from when the reading was due to be sent, so a stall in the sender counts too.
    waits = [
        message.timestamp - started - faults[key] / rate
        for message in alerts.messages
        if (alert := orjson.loads(message.payload))["status"] == "firing"
        and (key := (alert["station"], alert["time"])) in faults
    ]
    if len(waits) < 0.9 * len(faults):
        raise RuntimeError(f"only {len(waits)} of {len(faults)} faults raised an alert")
    return 1000 * np.array(waits), refits, busy
