"""What a user would write instead: paho and river, with a model for each station and nothing kept on disk.

Run as a program, a peer prints a line when it is subscribed, and another after each count of messages.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from river import anomaly, cluster, preprocessing, stats, utils

Values = dict[str, float]
WARM_UP = 260


class KMeansPeer:
    def __init__(self) -> None:
        self.scaler, self.model = preprocessing.StandardScaler(), cluster.KMeans(n_clusters=5, seed=0)
        self.distances = stats.Var()

    def __call__(self, x: Values) -> bool:
        self.scaler.learn_one(x)
        scaled = self.scaler.transform_one(x)
        nearest = self.model.learn_predict_one(scaled)
        distance = utils.math.minkowski_distance(self.model.centers[nearest], scaled, 2)
        odd = distance > self.distances.mean.get() + 3 * self.distances.get() ** 0.5
        self.distances.update(distance)
        return bool(odd)


class TreesPeer:
    def __init__(self) -> None:
        self.scaler, self.model = preprocessing.MinMaxScaler(), anomaly.HalfSpaceTrees(seed=0)

    def __call__(self, x: Values) -> bool:
        self.scaler.learn_one(x)
        scaled = self.scaler.transform_one(x)
        score = self.model.score_one(scaled)
        self.model.learn_one(scaled)
        return bool(score > 0.99)


PEERS: dict[str, Callable[[], Callable[[Values], bool]] | None] = {
    "kmeans": KMeansPeer,
    "trees": TreesPeer,
    "sparkplug": KMeansPeer,
    "empty": None,
}


def main(kind: str, port: int, stations: int, variables: int, messages: int) -> None:
    from benchmarks.speed.fleet import record
    from kmwatch.intake.sparkplug.payload import Payload

    make, seen = PEERS[kind], 0
    models = defaultdict(make)
    history = record(0, WARM_UP if kind == "trees" else 5, variables)
    for number in range(stations if make else 0):
        for row in history.values.tolist():
            models[f"stations/station-{number}/readings"](dict(zip(history.variables, row, strict=True)))

    def on_message(client: Client, _: object, message: MQTTMessage) -> None:
        nonlocal seen
        if kind == "sparkplug":
            metrics = Payload.FromString(message.payload).metrics
            if models[message.topic]({metric.alias: metric.float_value for metric in metrics}):
                client.publish(f"alerts/{message.topic}", message.payload)
        elif make:
            body = json.loads(message.payload)
            for reading in body if isinstance(body, list) else [body]:
                values = {name: value for name, value in reading.items() if name != "time" and value is not None}
                if values and models[message.topic](values):
                    client.publish(
                        f"alerts/{message.topic}", message.payload if body is reading else json.dumps(reading)
                    )
        if (seen := seen + 1) % messages == 0:
            print("done", flush=True)

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message, client.on_subscribe = on_message, lambda *_: print("ready", flush=True)
    client.connect("127.0.0.1", port, keepalive=600)
    client.subscribe("spBv1.0/#" if kind == "sparkplug" else "stations/+/readings", 1)
    client.loop_forever()


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
