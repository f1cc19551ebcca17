# Incidents by way of Prometheus, for a kmwatch that does not send them to Alertmanager itself.
# An incident that opens and closes between two scrapes is missed, and the alert has no observed or expected value.
groups:
  - name: kmwatch-incidents
    rules:
      # Without `instance`, an alert stays the same when its station moves to another worker.
      # It fires for longer than group_interval, since Alertmanager tells nobody of an alert that is over by then.
      - alert: KmwatchIncident
        expr: max by (station, severity, kind, reason, variable) (max_over_time(kmwatch_station_incidents[320s])) > 0
        annotations:
          summary: "{{ $labels.station }}: {{ $labels.reason }}{{ with $labels.variable }} in {{ . }}{{ end }}."
