import numpy as np
import pytest

from kmwatch.demo.simulation import Fault, simulate
from kmwatch.times import DAY, HOUR, MINUTE, SECOND
from tests.engine.driving import Run, batch, of

START = 3000


def river(*faults, rows=4500, **options):
    return simulate("river", rows, seed=1, faults=faults, **options)


@pytest.mark.parametrize("kind", ["river", "buoy"])
@pytest.mark.parametrize("interval", [10 * SECOND, MINUTE, 15 * MINUTE, HOUR, DAY])
def test_daily_cycles_and_tides_raise_nothing(kind, interval):
    for seed in range(3):
        assert (
            Run().give(of(simulate(kind, 12_000 if interval < DAY else 1500, seed=seed, interval=interval))).story()
            == []
        )


def test_two_years_of_seasons_raise_nothing():
    record = river(rows=2 * 365 * 24, interval=HOUR)
    season = np.sin(2 * np.pi * record.time / (365 * DAY))[:, None] * [9, 0.2, -2, 60, 2]
    assert Run().give(batch(record.time, record.values + season)).story() == []


def test_a_spike_is_one_incident_that_says_what_was_seen_in_the_sensors_units():
    record = river(Fault("step", "do", START, 1, size=-4))
    run = Run().give(record.batch("weir"))
    opened, closed = run.alerts
    assert (opened["status"], closed["status"], closed["resolution"]) == ("firing", "resolved", "recovered")
    assert opened["id"] == closed["id"] == run.column("incident")[START]
    assert (opened["variable"], opened["unit"], opened["observed"]) == ("do", "mg/L", record.values[START, 2])
    assert opened["expected"] == pytest.approx(river().values[START, 2], abs=0.2)
    assert f"do jumped to {opened['observed']:g} mg/L" in opened["message"]
    assert opened["message"].removeprefix("weir: ") in closed["message"]
    assert run.column("flags")[START].tolist() == [1, 1, 4, 1, 1]
    assert (opened["kind"], opened["severity"]) == ("sensor", "warning")
    assert run.column("flags")[0].tolist() == [2] * 5


@pytest.mark.parametrize("start", range(START, START + 96, 16))
def test_a_step_stays_open_for_as_long_as_it_lasts_whatever_the_time_of_day(start):
    run = Run().give(of(river(Fault("step", "temperature", start, 80, size=1.6))))
    assert run.story() == [("jump", "temperature", "firing"), ("jump", "temperature", "recovered")]
    assert run.column("incident")[start + 1 : start + 80].all()


def test_a_modest_lasting_step_is_rebaselined_once_and_becomes_normal():
    run = Run().give(of(river(Fault("step", "ph", START, 9999, size=2.5))))
    assert run.story() == [("jump", "ph", "firing"), ("jump", "ph", "rebaselined")]
    assert np.count_nonzero(run.column("incident")) == 96
    assert run.column("anomaly")[-900:].mean() < 0.05


def test_a_spill_is_not_learnt_so_the_next_is_caught_too():
    spills = [Fault("drift", "conductivity", start, 70, size=12) for start in (START, START + 400)]
    run = Run().give(of(river(*spills)))
    told = [(alert["severity"], alert["resolution"]) for alert in run.alerts]
    assert told == [("warning", None), ("critical", None), ("critical", "recovered"), ("warning", "recovered")] * 2


def test_a_long_patience_keeps_a_modest_shift_open():
    run = Run(detection={"rebaseline_after": "8d"}).give(of(river(Fault("step", "ph", START, 700, size=2.5))))
    assert run.story() == [("jump", "ph", "firing"), ("jump", "ph", "recovered")]
    assert run.column("incident")[START + 1 : START + 700].all()


@pytest.mark.parametrize(
    ("fault", "reason", "within"),
    [
        (Fault("stuck", "do", START, 300), "stuck", 96),
        (Fault("noise", "do", START, 60, size=0.6), "noise", 24),
        (Fault("drift", "ph", START, 1400, size=6), "drift", 1400),
    ],
)
def test_slow_faults_are_named(fault, reason, within):
    run = Run().give(of(river(fault)))
    assert not run.column("alert")[:START].any()
    assert reason in run.column("reason")[START : START + within]
    assert {alert["variable"] for alert in run.alerts} == {fault.variable}


def test_ordinary_values_that_do_not_belong_together():
    time = np.arange(4000) * 15 * MINUTE
    wave, noise = np.sin(2 * np.pi * time / (12.42 * HOUR)), np.random.default_rng(0).normal(0, 0.02, (4000, 3))
    turned = np.interp(np.arange(4000), [START, START + 24], [1, -1])
    run = Run().give(batch(time, np.c_[wave, -wave, wave * turned] + noise))
    assert run.story()[0] == ("mismatch", "c", "firing")
    assert START < run.column("alert").argmax() < START + 96


def test_a_logger_that_repeats_itself_is_stuck_but_one_that_always_does_is_not():
    time = np.arange(3000) * 15 * MINUTE
    values = np.random.default_rng(0).normal(0, 1, (3000, 4)).round(2)
    values[2000:2005] = values[1999]
    assert [reason for reason, *_ in Run().give(batch(time, values)).story()] == ["stuck", "stuck"]
    assert Run().give(batch(time, values[:600].repeat(5, axis=0))).story() == []


def test_a_hard_limit_alerts_from_the_first_reading_and_is_never_learnt_away():
    values = np.r_[np.random.default_rng(0).normal(1.5, 0.05, 3000), [2.2] * 3]
    run = Run(variables={"DO": {"min": 2}}).give(batch(np.arange(3003) * HOUR, values, ["do"]))
    assert run.story() == [("limit", "do", "firing"), ("limit", "do", "recovered")]
    assert (run.alerts[0]["expected"], run.alerts[0]["severity"]) == (2, "critical")
    assert run.column("alert")[:3000].all()


def test_a_stuck_probe_does_not_hide_a_spill():
    run = Run().give(of(river(Fault("stuck", "do", START, 900), Fault("step", "ph", START + 500, 20, 2.5))))
    assert [event for event in run.story() if event[2] == "firing"] == [
        ("stuck", "do", "firing"),
        ("jump", "ph", "firing"),
    ]


def test_dead_new_and_slower_probes_blind_nothing():
    record = river(Fault("step", "ph", START, 4, size=6), Fault("step", "temperature", 4000, 8, size=6))
    values = record.values.copy()
    values[1000:, 2] = values[:2000, 0] = np.nan
    values[np.arange(len(values)) % 4 > 0, 1] = np.nan
    run = Run().give(batch(record.time, values, record.variables))
    fired = [(reason, variable) for reason, variable, status in run.story() if status == "firing"]
    assert [each for each in fired if each[0] != "level"] == [
        ("silence", "do"),
        ("jump", "ph"),
        ("jump", "temperature"),
    ]
    assert run.readings()[1500]["flags"]["do"] == 9
    assert np.isnan(run.summary().values[run.summary().variables.index("do")])


def test_a_gap_is_not_a_step():
    record = river()
    kept = np.r_[:START, START + 46 : len(record.time)]
    assert Run().give(of(record).take(kept)).story() == []
    assert Run().give(batch(record.time[: len(kept)], record.values[kept])).story() != []


def test_a_compass_passing_north_is_not_a_jump():
    heading = (
        np.r_[np.full(1000, 340), np.linspace(340, 380, 1000)] + np.random.default_rng(0).normal(0, 1, 2000)
    ) % 360
    time = np.arange(2000) * HOUR
    assert Run().give(batch(time, heading, directions=("a",))).story() == []
    assert Run().give(batch(time, heading)).story() != []


def test_a_change_of_regime_brings_the_refit_forward():
    def refits(factor):
        values = np.random.default_rng(0).normal(0, 1, (15_000, 3))
        values[13_000:] *= factor
        readings, fits = batch(np.arange(len(values)) * SECOND, values), []
        run = Run(detection={"refit_every": 100_000}).give(readings.take(slice(13_000)))
        run.engine.on_fit = lambda fit: fits.append(fit) or fit()
        run.give(readings.take(slice(13_000, None)))
        return len(fits)

    assert refits(1) == 0 < refits(1.6)


@pytest.mark.parametrize(
    "values",
    [
        {"seeding": "aggregation", "n_clusters": "auto", "stopping": "davies-bouldin"},
        {"seeding": "k-means++", "weights": "equation-7", "stopping": "membership"},
        {"seeding": "random", "distance": "evidence"},
        {"seeding": "given", "n_clusters": 2, "centres": {"ph": [7.5, 7.9]}},
    ],
)
def test_a_group_has_its_own_recipe(values):
    run = Run(groups=[{"stations": ["b*"], "detection": {"values": values}}])
    record = river(Fault("step", "ph", START, 5))
    run.give(record.batch("alder")).give(record.batch("birch"))
    assert [alert["station"] for alert in run.alerts] == ["alder", "alder", "birch", "birch"]
    assert not np.array_equal(run.engine.detail("alder").shares, run.engine.detail("birch").shares)


def test_what_was_learnt_survives_a_change_of_rules():
    rows = of(river(Fault("step", "ph", START + 10, 5)))
    run = Run().give(rows.take(slice(START)))
    run.restart(detection={"window": 500, "value_window": 3000, "values": {"n_clusters": 3}})
    assert run.give(rows.take(slice(START, None))).story() == [("jump", "ph", "firing"), ("jump", "ph", "recovered")]
    assert len(run.engine.detail("s").centres) == 3
