"""The readings that state of format 1 had, for the archive to begin with. It kept only their values and flags."""

import numpy as np

from kmwatch.events import Verdicts
from kmwatch.views import Detail


def as_verdicts(detail: Detail) -> Verdicts:
    count, summary = len(detail.time), detail.summary
    variables, unknown = np.empty(count, object), np.full(detail.values.shape, np.nan)
    variables.fill(summary.variables)
    no, blank, nothing = np.zeros(count, np.bool_), np.empty(count, object), np.full(count, np.nan)
    return Verdicts(
        row=np.full(count, -1),
        station=np.full(count, summary.station, object),
        variables=variables,
        time=detail.time,
        values=detail.values,
        flags=detail.flags,
        low=unknown,
        high=unknown,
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
