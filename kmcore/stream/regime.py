"""Whether a station has moved to a regime that its models do not describe."""

from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING

from kmcore.stream.columns import Array
from kmcore.stream.statistics import mean

if TYPE_CHECKING:
    from river.drift import ADWIN

BLOCK = 16
"""The drift detector sees the mean score of each block of readings."""
USUAL_SCORE = 0.5
"""The mean of the larger of two scores that each have a mean of 0 and a deviation of 1."""
HIGHEST_SCORE = 6


@cache
def _adwin() -> "type[ADWIN]":
    """Only ADWIN's own module. The package round it imports SciPy's statistics, at 80 MB and most of a second."""
    package = find_spec("river.drift")
    spec = PathFinder.find_spec("river.drift.adwin", package.submodule_search_locations if package else [])
    if spec is None or spec.loader is None:
        raise ImportError("this version of river has no river.drift.adwin")
    spec.loader.exec_module(module := module_from_spec(spec))
    kind: type[ADWIN] = module.ADWIN
    return kind


def has_changed(scores: Array) -> bool:
    """`scores` are those of the latest readings, with NaN for any that were not to be learnt."""
    blocks = scores[len(scores) % BLOCK :].reshape(-1, BLOCK).clip(max=HIGHEST_SCORE)
    summaries = [summary for summary in mean(blocks, 1).tolist() if summary == summary]
    if sum(summaries) <= USUAL_SCORE * len(summaries):
        return False
    # A new detector each time leaves nothing of river's to be stored.
    detector = _adwin()(clock=2 * len(summaries))
    for summary in [USUAL_SCORE] * len(summaries) + summaries:
        detector.update(summary)
    return detector.drift_detected
