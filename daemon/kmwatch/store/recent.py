"""The readings that the engine itself remembers, in the archive's terms. Of a verdict, it keeps only the flags."""

import numpy as np
from numpy.typing import NDArray

from kmwatch.events import Verdicts
from kmwatch.views import Detail


def as_verdicts(detail: Detail, rows: NDArray[np.bool_] | slice = slice(None)) -> Verdicts:
    """The expected ranges are the present model's."""
    count = len(detail.time[rows])
    no, blank, nothing = np.zeros(count, np.bool_), np.empty(count, object), np.full(count, np.nan)
    variables = blank.copy()
    variables.fill(detail.summary.variables)
    return Verdicts(
        row=np.arange(count),
        station=np.full(count, detail.summary.station, object),
        variables=variables,
        time=detail.time[rows],
        values=detail.values[rows],
        flags=detail.flags[rows],
        low=detail.low[rows],
        high=detail.high[rows],
        score=nothing,
        anomaly=no,
        alert=no,
        late=no,
        incident=blank,
        kind=blank,
        variable=blank,
        reason=blank,
        expected=nothing,
    )
