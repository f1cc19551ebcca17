route:
  receiver: operators
  # Not by station: a storm that sets off forty of them makes one message for each severity, which lists them all.
  group_by: [alertname, severity]
  # If you lengthen either of these past 5m, lengthen outputs.alertmanager.hold in kmwatch too.
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - {matchers: ['kind="water"'], receiver: water}
    - {matchers: ['kind="sensor"'], receiver: sensors}

inhibit_rules:
  # When most of the fleet is silent, the fault is in what they share.
  - source_matchers: ['alertname="KmwatchFleetSilent"']
    target_matchers: ['alertname="KmwatchIncident"', 'reason="silence"']

# Nobody is told until you fill all three in. Alerts still show on Alertmanager's own page.
receivers:
  # The data is probably right and the water is unusual: for those who answer for the river.
  - name: water
  # The data is probably wrong, or missing: for those who service the stations.
  - name: sensors
  # kmwatch itself, or a link that the stations share, is in trouble.
  - name: operators
    # email_configs:
    #   - to: operators@example.org
    #     from: kmwatch@example.org
    #     smarthost: mail.example.org:587
    #     send_resolved: true
