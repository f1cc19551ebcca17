"""Writes the dashboards beside it: `python deploy/grafana/build.py`.

Queries aggregate `instance` away, so that several workers add up and a station keeps its line when it moves.
"""

import json
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = kinds.DataSourceRef(type_val="prometheus", uid="${datasource}")
COLOURS = {"normal": "green", "warming": "blue", "maintenance": "purple", "silent": "orange", "alerting": "red"}
KINDS = {"water": "red", "sensor": "orange"}
FLAGS = {
    1: ("good", "green"),
    2: ("not evaluated", "gray"),
    3: ("suspect", "orange"),
    4: ("fail", "red"),
    9: ("missing", "purple"),
}
# `doublequote` escapes the quotes in a name, which Grafana's default for Prometheus does not.
STATION = "station=${station:doublequote}"
WORKERS = 'job="kmwatch", instance=~"$worker"'


def query(expression, legend=""):
    return prometheus.Dataquery().datasource(SOURCE).expr(expression).legend_format(legend)


def panel(kind, title, queries, width, height):
    targets = [each.ref_id(chr(ord("A") + place)) for place, each in enumerate(queries)]
    return kind.Panel().title(title).datasource(SOURCE).targets(targets).span(width).height(height)


def steps(usual, alarming=None, at=1):
    levels = [models.Threshold(color=usual), *([models.Threshold(value=at, color=alarming)] if alarming else [])]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(levels)


def number(title, expression, unit="short", alarming=None):
    return (
        panel(stat, title, [query(expression).instant()], 4, 4)
        .unit(unit)
        .thresholds(steps("text", alarming))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def graph(title, unit, *queries, width=12):
    legend = common.VizLegendOptions().show_legend(True).placement(kinds.LegendPlacement.BOTTOM)
    return (
        panel(timeseries, title, [query(*each).range() for each in queries], width, 8)
        .unit(unit)
        .legend(legend)
        .tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI))
    )


def style(built, series, colour, **custom):
    fixed = {"color": {"mode": "fixed", "fixedColor": colour}}
    properties = fixed | {f"custom.{key}": value for key, value in custom.items()}
    return built.override_by_name(series, [models.DynamicConfigValue(*each) for each in properties.items()])


def in_words(codes):
    return [models.ValueMap(options={str(code): models.ValueMappingResult(*shown) for code, shown in codes.items()})]


def incident_marks(kind):
    """Grafana joins the samples of a series into one region."""
    return (
        dashboard.AnnotationQuery()
        .name(f"{kind.capitalize()} incidents")
        .datasource(SOURCE)
        .icon_color(KINDS[kind])
        .expr(f'max by (severity, kind, variable, reason) (kmwatch_station_incidents{{{STATION}, kind="{kind}"}})')
        .title_format("{{variable}} {{reason}}")
        .tag_keys("severity,kind")
        .placement(None)
    )


def listing(title, expression, width, value=None, unit="short"):
    columns = {"excludeByName": {"Time": True, "Value": value is None}, "renameByName": {"Value": value or ""}}
    link = {"title": "Open the station", "url": "/d/kmwatch-station?var-station=${__value.raw:percentencode}"}
    return (
        panel(table, title, [query(expression).instant().format(PromQueryFormat.TABLE)], width, 9)
        .unit(unit)
        .no_value("None")
        .with_transformation(models.DataTransformerConfig(id_val="organize", options=columns))
        .override_by_name(
            "station", [models.DynamicConfigValue(*each) for each in (("links", [link]), ("unit", "string"))]
        )
    )


def choice(name, values):
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(values)
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )


def every(variable):
    return variable.multi(True).include_all(True).current(models.VariableOption(text="All", value="$__all"))


def board(name, variables, panels, annotations=()):
    others = dashboard.DashboardLink("kmwatch").type(models.DashboardLinkType.DASHBOARDS).tags(["kmwatch"])
    built = (
        dashboard.Dashboard(f"kmwatch: {name}")
        .uid(f"kmwatch-{name}")
        .tags(["kmwatch"])
        .timezone("utc")
        .annotations(list(annotations))
        .refresh("1m")
        .time("now-24h", "now")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.placement(None))
        .variables([dashboard.DatasourceVariable("datasource").label("Prometheus").type("prometheus"), *variables])
    )
    for place, each in enumerate(panels, 1):
        built.with_panel(each.id(place))
    return json.dumps(json.loads(JSONEncoder().encode(built.build())), indent=2, sort_keys=True) + "\n"


def rate(name, selector=WORKERS, by=None):
    return f"sum {f'by ({by}) ' if by else ''}(rate(kmwatch_{name}{{{selector}}}[$__rate_interval]))"


def fleet():
    states = graph("Stations by state", "short", ("sum by (state) (kmwatch_stations)", "{{state}}"), width=8)
    states.fill_opacity(60).stacking(common.StackingConfig().mode(kinds.StackingMode.NORMAL))
    for state, colour in COLOURS.items():
        style(states, state, colour)
    by_kind = graph("Open incidents by kind", "short", ("sum by (kind) (kmwatch_open_incidents)", "{{kind}}"), width=8)
    for kind, colour in KINDS.items():
        style(by_kind, kind, colour)
    counts = [
        number(state.capitalize(), f'sum(kmwatch_stations{{state="{state}"}})', alarming=colour)
        for state, colour in reversed(COLOURS.items())
    ]
    incidents = 'max by (station, severity, variable, reason) (kmwatch_station_incidents{kind="%s"})'
    unheard = "topk(20, time() - max by (station) (kmwatch_station_last_seen_timestamp_seconds))"
    anomalous = "topk(20, round(sum by (station) (increase(kmwatch_station_anomalies_total[$__range]))))"
    panels = [
        *counts,
        number("Critical incidents", 'sum(kmwatch_open_incidents{severity="critical"})', alarming="red"),
        *(listing(f"Open {kind} incidents", incidents % kind, 12) for kind in KINDS),
        states,
        by_kind,
        graph(
            "Open incidents by severity",
            "short",
            ("sum by (severity) (kmwatch_open_incidents)", "{{severity}}"),
            width=8,
        ),
        listing("Longest unheard", unheard, 12, "for", "dtdurations"),
        listing("Most anomalies in this period", anomalous, 12, "anomalies"),
    ]
    return board("fleet", [], panels)


def station():
    def latest(name, more=""):
        return f"max(kmwatch_station_{name}{{{STATION}{more}}})"

    def growth(name):
        return f"round(sum(increase(kmwatch_station_{name}_total{{{STATION}}}[$__range])))"

    codes = dict(enumerate(COLOURS, 1))
    coded = " or ".join(f"{code} * " + latest("state", f', state="{state}"') for code, state in codes.items())
    mappings = in_words({code: (state, COLOURS[state]) for code, state in codes.items()})
    variable = ", variable=${variable:doublequote}"
    value = f"max by (variable, unit) (kmwatch_station_value{{{STATION}{variable}}})"
    edges = [(latest(f"expected_{edge}", variable), f"expected {edge}") for edge in ("low", "high")]
    doubted = [
        (f"{latest('value', variable)} and {latest('flag', variable)} == {flag}", FLAGS[flag][0]) for flag in (3, 4)
    ]
    values = graph("$variable", "none", (value, "{{variable}} {{unit}}"), *edges, *doubted, width=24)
    style(values, "expected low", "blue", lineWidth=0, showPoints="never")
    style(values, "expected high", "blue", lineWidth=0, showPoints="never", fillBelowTo="expected low", fillOpacity=15)
    for flag in (3, 4):
        style(values, *FLAGS[flag], drawStyle="points", pointSize=6)
    flags = f"max by (variable) (kmwatch_station_flag{{{STATION}}})"
    weights = f"max by (variable) (kmwatch_station_weight{{{STATION}}})"
    incidents = f"max by (kind, variable, reason) (kmwatch_station_incidents{{{STATION}}})"
    panels = [
        number("State", coded).mappings(mappings),
        number("Last heard", f"time() - {latest('last_seen_timestamp_seconds')}", "dtdurations"),
        number("Score", latest("score")),
        number("Model age", f"time() - {latest('model_timestamp_seconds')}", "dtdurations"),
        number("Readings in this period", growth("readings")),
        number("Anomalies in this period", growth("anomalies")),
        panel(statetimeline, "State over time", [query(coded, "state").range()], 12, 5).mappings(mappings),
        panel(statetimeline, "Incidents", [query(incidents, "{{kind}}: {{variable}} {{reason}}").range()], 12, 5)
        .color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color("red"))
        .show_value(kinds.VisibilityMode.NEVER)
        .no_value("None"),
        panel(statetimeline, "QARTOD flags", [query(flags, "{{variable}}").range()], 24, 7).mappings(in_words(FLAGS)),
        graph("Score", "short", (latest("score"), "score"))
        .thresholds(steps("transparent", "orange", at=3))
        .thresholds_style(common.GraphThresholdsStyleConfig().mode(kinds.GraphThresholdsStyleMode.DASHED)),
        graph("MIWAS weights", "percentunit", (weights, "{{variable}}")),
        values.repeat("variable").max_per_row(2),
    ]
    variables = [
        choice("station", "label_values(kmwatch_station_state, station)"),
        every(choice("variable", f"label_values(kmwatch_station_value{{{STATION}}}, variable)")),
    ]
    return board("station", variables, panels, map(incident_marks, KINDS))


def service():
    def total(name, by=None):
        return f"sum {f'by ({by}) ' if by else ''}(kmwatch_{name}{{{WORKERS}}})"

    def quantiles(name):
        buckets = rate(f"{name}_bucket", by="le")
        return [(f"histogram_quantile({share}, {buckets})", f"p{share * 100:.0f}") for share in (0.5, 0.99)]

    flows = [(rate(f"{name}_total"), name) for name in ("messages", "readings", "duplicates", "late_readings")]
    failures = (rate("delivery_failures_total", by="destination"), "{{destination}} failed")
    dropped = (rate("outbox_dropped_total", by="destination"), "{{destination}} dropped")
    partitions = [(total("partitions"), "read"), (f"max(kmwatch_cluster_partitions{{{WORKERS}}})", "all")]
    broker = f"round(max(increase(kmwatch_broker_dropped_total{{{WORKERS}}}[$__range])))"
    panels = [
        number("Workers down", f"sum(1 - up{{{WORKERS}}})", alarming="red"),
        number("Workers not ready", f"sum(1 - kmwatch_ready{{{WORKERS}}})", alarming="red"),
        number("Dropped by the broker", broker, alarming="red").no_value("Not reported"),
        number("Stations", total("stations")),
        number("Stations over the series cap", f"max({total('stations_omitted', 'part')})", alarming="orange"),
        number("State and archive on disk", f"{total('state_bytes')} + {total('archive_bytes')}", "bytes"),
        graph("Intake", "cps", *flows),
        graph("Rejected", "cps", (rate("rejected_total", by="reason"), "{{reason}}")).no_value("None"),
        graph("From receipt to commit", "s", *quantiles("latency_seconds"), width=8),
        graph("Lag behind the readings' time", "s", (f"max(kmwatch_lag_seconds{{{WORKERS}}})", "worst"), width=8),
        graph("Refit time", "s", *quantiles("refit_seconds"), width=8),
        graph("Outbox", "short", (total("outbox_messages", "destination"), "{{destination}}")),
        graph("Deliveries that failed", "cps", failures, dropped),
        graph(
            "CPU", "percentunit", (f"rate(process_cpu_seconds_total{{{WORKERS}}}[$__rate_interval])", "{{instance}}")
        ),
        graph("Memory", "bytes", (f"process_resident_memory_bytes{{{WORKERS}}}", "{{instance}}")),
        graph("Partitions being read", "short", *partitions).no_value("No cluster"),
        graph("Waiting in the log", "short", (total("log_backlog_messages"), "messages")).no_value("No cluster"),
    ]
    return board("service", [every(choice("worker", 'label_values(up{job="kmwatch"}, instance)'))], panels)


def dashboards():
    return {f"{build.__name__}.json": build() for build in (fleet, station, service)}


if __name__ == "__main__":
    for name, text in dashboards().items():
        (Path(__file__).with_name("dashboards") / name).write_text(text, encoding="utf-8")
