# The whole stack. Run ./add-user.sh first: it makes the passwords, and there are no defaults.
# Only the broker is open to the network. The pages have no login but Grafana's, so they stay on loopback.
name: kmwatch

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

services:
  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0
    user: "1883:1883"
    ports: ["1883:1883"]
    # It saves its queue as it stops.
    stop_grace_period: 1m
    volumes:
      - ./mosquitto/compose.conf:/mosquitto/config/mosquitto.conf:ro
      - ./mosquitto/durable.conf:/etc/mosquitto/conf.d/durable.conf:ro
      - ./mosquitto/secure.conf:/etc/mosquitto/conf.d/secure.conf:ro
      - ./mosquitto/acl:/etc/mosquitto/acl:ro
      - mosquitto:/mosquitto/data
    secrets:
      - {source: broker-users, target: /etc/mosquitto/passwords}

  kmwatch:
    <<: *service
    build: {context: .., dockerfile: deploy/Dockerfile}
    depends_on: [mosquitto]
    # It answers to its own host name, by which Prometheus asks for it.
    hostname: kmwatch
    read_only: true
    tmpfs: [/tmp]
    ports: ["127.0.0.1:9464:9464"]
    stop_grace_period: 1m
    environment:
      KMWATCH_CONFIG: /etc/kmwatch/kmwatch.toml
    volumes:
      - ./kmwatch.toml:/etc/kmwatch/kmwatch.toml:ro
      - kmwatch:/var/lib/kmwatch
    secrets: [broker-password]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus, --storage.tsdb.retention.time=90d]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    secrets: [grafana-password]

secrets:
  broker-users: {file: ./secrets/broker-users}
  broker-password: {file: ./secrets/broker-password}
  grafana-password: {file: ./secrets/grafana-password}

volumes:
  mosquitto:
  kmwatch:
  prometheus:
  alertmanager:
  grafana:
