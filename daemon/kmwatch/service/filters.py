"""How MQTT's topic filters overlap. A broker may send a message once for each filter that it matches."""

from collections.abc import Mapping


def covers(wide: str, narrow: str) -> bool:
    """Every topic that matches `narrow` matches `wide`. A topic is a filter too."""
    if narrow.startswith("$") and wide.startswith(("+", "#")):
        return False
    wider, narrower = wide.split("/"), narrow.split("/")
    for place, level in enumerate(wider):
        if level == "#":
            return True
        if place == len(narrower) or narrower[place] == "#" or level not in ("+", narrower[place]):
            return False
    return len(wider) == len(narrower)


def overlap(one: str, other: str) -> bool:
    """Some topic matches both."""
    if one.startswith("$") != other.startswith("$"):
        return False
    shorter, longer = sorted((one.split("/"), other.split("/")), key=len)
    for levels in zip(shorter, longer, strict=False):
        if "#" in levels:
            return True
        if "+" not in levels and levels[0] != levels[1]:
            return False
    return longer[len(shorter) :] in ([], ["#"])


def fewest(filters: Mapping[str, int]) -> dict[str, int]:
    """The filters that no other covers, each with its QoS.

    Those that overlap take the highest QoS among them, since a copy at QoS 0 would overtake the broker's queue.
    """
    kept = [each for each in filters if not any(covers(other, each) for other in filters if other != each)]
    shared = sharing(filters)
    return {each: max(map(filters.__getitem__, shared)) if each in shared else filters[each] for each in kept}


def sharing(filters: Mapping[str, int]) -> list[str]:
    """The filters that overlap another."""
    return [each for each in filters if any(overlap(each, other) for other in filters if other != each)]
