# promtool test rules rules.test.yml
rule_files: [service.rules.yml, incidents.rules.yml]
evaluation_interval: 1m

tests:
  - name: a restart is let pass, and an outage is not
    interval: 1m
    input_series:
      - {series: 'up{job="kmwatch", instance="a"}', values: 1 0 1 1 0 0 0 0}
      - {series: 'up{job="kmwatch", instance="b"}', values: 1x7}
    alert_rule_test:
      - {eval_time: 1m, alertname: KmwatchDown}
      - eval_time: 7m
        alertname: KmwatchDown
        exp_alerts:
          - exp_labels: {job: kmwatch, instance: a, severity: critical}
            exp_annotations: {summary: "kmwatch is not answering, so its stations are not being watched."}

  - name: no target at all is an outage
    interval: 1m
    alert_rule_test:
      - eval_time: 3m
        alertname: KmwatchDown
        exp_alerts:
          - exp_labels: {job: kmwatch, severity: critical}
            exp_annotations: {summary: "kmwatch is not answering, so its stations are not being watched."}

  - name: each worker that is not ready raises one alert, for its cause
    interval: 1m
    input_series:
      - {series: 'kmwatch_ready{instance="a"}', values: 0x12}
      - {series: 'kmwatch_broker_connected{instance="a"}', values: 0x12}
      - {series: 'kmwatch_ready{instance="b"}', values: 0x12}
      - {series: 'kmwatch_paused{instance="b"}', values: 1x12}
      - {series: 'kmwatch_ready{instance="c"}', values: 0x12}
      - {series: 'kmwatch_broker_connected{instance="c"}', values: 1x12}
      - {series: 'kmwatch_paused{instance="c"}', values: 0x12}
    alert_rule_test:
      - {eval_time: 4m, alertname: KmwatchDisconnected}
      - eval_time: 12m
        alertname: KmwatchDisconnected
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: kmwatch cannot reach its broker.}
      - eval_time: 12m
        alertname: KmwatchCannotStore
        exp_alerts:
          - exp_labels: {instance: b, severity: critical}
            exp_annotations:
              summary: kmwatch cannot store readings, and they are piling up in the broker. Is the disk full?
      - eval_time: 12m
        alertname: KmwatchNotReady
        exp_alerts:
          - exp_labels: {instance: c, severity: warning}
            exp_annotations: {summary: kmwatch is connected but not ready. Its /readyz says why.}

  - name: new drops by the broker alert once for all workers, and old ones do not
    interval: 1m
    input_series:
      - {series: 'kmwatch_broker_dropped_total{job="kmwatch", instance="a"}', values: 7x10 9x5}
      - {series: 'kmwatch_broker_dropped_total{job="kmwatch", instance="b"}', values: 7x10 9x5}
    alert_rule_test:
      - {eval_time: 10m, alertname: KmwatchBrokerDropping}
      - eval_time: 12m
        alertname: KmwatchBrokerDropping
        exp_alerts:
          - exp_labels: {job: kmwatch, severity: critical}
            exp_annotations: {summary: The broker is dropping messages for some client. Raise its queue limits.}

  - name: a failing destination is stuck, and a busy one is not
    interval: 1m
    input_series:
      - {series: 'kmwatch_outbox_messages{destination="webhook"}', values: 5+1x20}
      - {series: 'kmwatch_delivery_failures_total{destination="webhook"}', values: 0+1x20}
      - {series: 'kmwatch_outbox_dropped_total{destination="webhook"}', values: 0x15 3x5}
      - {series: 'kmwatch_outbox_messages{destination="mqtt"}', values: 40x20}
      - {series: 'kmwatch_delivery_failures_total{destination="mqtt"}', values: 2x20}
    alert_rule_test:
      - {eval_time: 12m, alertname: KmwatchOutboxDropping}
      - eval_time: 12m
        alertname: KmwatchOutboxStuck
        exp_alerts:
          - exp_labels: {destination: webhook, severity: critical}
            exp_annotations: {summary: Messages for webhook are not being delivered.}
      - eval_time: 18m
        alertname: KmwatchOutboxDropping
        exp_alerts:
          - exp_labels: {destination: webhook, severity: critical}
            exp_annotations: {summary: Messages for webhook were given up undelivered.}

  - name: rejections are a share of all workers' messages
    interval: 1m
    input_series:
      - {series: 'kmwatch_messages_total{job="kmwatch", instance="a"}', values: 0+100x90}
      - {series: 'kmwatch_messages_total{job="kmwatch", instance="b"}', values: 0+100x90}
      - {series: 'kmwatch_rejected_total{job="kmwatch", instance="a", reason="time"}', values: 0+20x90}
      - {series: 'kmwatch_messages_total{job="healthy"}', values: 0+100x90}
      - {series: 'kmwatch_rejected_total{job="healthy", reason="time"}', values: 0+1x90}
    alert_rule_test:
      - eval_time: 90m
        alertname: KmwatchRejecting
        exp_alerts:
          - exp_labels: {job: kmwatch, severity: warning}
            exp_annotations: {summary: "10% of messages are being rejected. `kmwatch rejected` says why."}

  - name: only the slow worker is slow
    interval: 1m
    input_series:
      - {series: 'kmwatch_latency_seconds_bucket{instance="a", le="1.0"}', values: 0+50x30}
      - {series: 'kmwatch_latency_seconds_bucket{instance="a", le="5.0"}', values: 0+100x30}
      - {series: 'kmwatch_latency_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x30}
      - {series: 'kmwatch_latency_seconds_bucket{instance="b", le="1.0"}', values: 0+100x30}
      - {series: 'kmwatch_latency_seconds_bucket{instance="b", le="5.0"}', values: 0+100x30}
      - {series: 'kmwatch_latency_seconds_bucket{instance="b", le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: KmwatchSlow
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: Readings are taking over a second to be judged and stored.}

  - name: silence is counted over the whole fleet
    interval: 1m
    input_series:
      - {series: 'kmwatch_stations{job="kmwatch", instance="a", state="silent"}', values: 4x20}
      - {series: 'kmwatch_stations{job="kmwatch", instance="b", state="silent"}', values: 0x9 3x10}
      - {series: 'kmwatch_stations{job="kmwatch", instance="b", state="normal"}', values: 6x9 3x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: KmwatchFleetSilent}
      - eval_time: 18m
        alertname: KmwatchFleetSilent
        exp_alerts:
          - exp_labels: {job: kmwatch, severity: critical}
            exp_annotations:
              summary: 7 stations, over half of all, are silent. Look for a link or gateway that they share.

  - name: an incident is one alert while its station moves between workers, and outlasts a group_interval
    interval: 1m
    input_series:
      - series: 'kmwatch_station_incidents{instance="a", station="weir", severity="warning", kind="sensor", reason="drift", variable="do"}'
        values: 1 1 1 stale
      - series: 'kmwatch_station_incidents{instance="b", station="weir", severity="warning", kind="sensor", reason="drift", variable="do"}'
        values: _ _ 1 1 stale
    alert_rule_test:
      - eval_time: 8m
        alertname: KmwatchIncident
        exp_alerts:
          - exp_labels: {station: weir, severity: warning, kind: sensor, reason: drift, variable: do}
            exp_annotations: {summary: "weir: drift in do."}
      - {eval_time: 9m, alertname: KmwatchIncident}

  - name: a cluster's partitions add up until a worker goes, and a gap alerts for an hour
    interval: 1m
    input_series:
      - {series: 'kmwatch_cluster_partitions{job="kmwatch", instance="a"}', values: 24x70}
      - {series: 'kmwatch_partitions{job="kmwatch", instance="a"}', values: 12x70}
      - {series: 'kmwatch_partitions{job="kmwatch", instance="b"}', values: 12x9 stale}
      - {series: 'kmwatch_log_gap_timestamp_seconds{job="kmwatch", instance="a"}', values: 0x4 300x65}
    alert_rule_test:
      - {eval_time: 9m, alertname: KmwatchPartitionsUnread}
      - eval_time: 16m
        alertname: KmwatchPartitionsUnread
        exp_alerts:
          - exp_labels: {job: kmwatch, severity: critical}
            exp_annotations: {summary: "12 partitions have no worker reading them. `kmwatch cluster check` says which."}
      - {eval_time: 4m, alertname: KmwatchLogGap}
      - eval_time: 6m
        alertname: KmwatchLogGap
        exp_alerts:
          - exp_labels: {job: kmwatch, instance: a, severity: critical}
            exp_annotations: {summary: "Messages left the cluster's log before this worker had read them."}
      - {eval_time: 66m, alertname: KmwatchLogGap}
