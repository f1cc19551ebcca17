"""What a replay found, for the terminal."""

from collections import Counter

from rich.console import Console
from rich.table import Table
from rich.text import Text

from kmwatch.events import Alert, Outcome
from kmwatch.terminal import printable

MOST_SHOWN = 15


class Summary:
    def __init__(self) -> None:
        self.readings = self.anomalies = self.duplicates = 0
        self.alerts: list[Alert] = []
        self.refused: Counter[str] = Counter()

    def add(self, outcome: Outcome) -> None:
        self.readings += outcome.accepted
        self.anomalies += sum(int(verdicts.anomaly.sum()) for verdicts in outcome.verdicts)
        self.duplicates += outcome.duplicates
        self.alerts += outcome.alerts
        for (reason, _), count in outcome.refused.items():
            self.refused[reason] += count

    def left_out(self) -> list[str]:
        repeats = f"{_counted(self.duplicates, 'row')} repeated an earlier one and counted once."
        refused = [f"{_counted(count, 'row')} went past a limit: {reason}." for reason, count in self.refused.items()]
        return [repeats, *refused] if self.duplicates else refused

    def show(self, console: Console, stations: int, warming: int) -> None:
        opened = sorted((alert for alert in self.alerts if alert["status"] == "firing"), key=lambda a: a["started"])
        endings = {alert["id"]: alert["resolution"] for alert in self.alerts}
        if opened:
            title = f"The last {MOST_SHOWN} incidents" if len(opened) > MOST_SHOWN else "Incidents"
            table = Table("Started", "Reason", "What happened", "Ended", title=title, title_justify="left", box=None)
            for alert in opened[-MOST_SHOWN:]:
                started = alert["started"][:16].replace("T", " ")
                table.add_row(
                    started, alert["reason"], Text(printable(alert["message"])), endings[alert["id"]] or "open"
                )
            console.print(table, "")
        reasons = Counter(alert["reason"] for alert in opened).most_common()
        kinds = f" ({', '.join(f'{count:,} {reason}' for reason, count in reasons)})" if reasons else ""
        lines = [
            f"{_counted(self.readings, 'reading')} from {_counted(stations, 'station')}: "
            f"{self.anomalies:,} anomalous, {_counted(len(opened), 'incident')}{kinds}."
        ]
        lines += self.left_out()
        if warming:
            lines.append(f"{_counted(warming, 'station')} had too few readings to score; see detection.warm_up.")
        console.print("\n".join(lines), markup=False, highlight=False, soft_wrap=True)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
