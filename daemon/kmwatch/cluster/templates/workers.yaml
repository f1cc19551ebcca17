{% import "pod.yaml" as common %}
# Written by `kmwatch cluster init`; it holds a password. Never scale it by hand: see `kmwatch cluster resize`.
apiVersion: v1
kind: Secret
metadata:
  name: kmwatch-settings
stringData:
  kmwatch-password: {{ passwords.kmwatch | quoted }}
  kmwatch.toml: |2
    {{ config | trim | indent(4) }}
---
apiVersion: v1
kind: Service
metadata:
  name: kmwatch
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: kmwatch}
  ports:
    - {name: http, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kmwatch
spec:
  serviceName: kmwatch
  replicas: {{ workers }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: kmwatch}
  template:
    metadata:
      labels: {app: kmwatch}
    spec:
      {{ common.pod() | indent(6) }}
      terminationGracePeriodSeconds: 90
      containers:
        - {{ common.container(plan.image) | indent(10) }}
          args: [run, --config, /etc/kmwatch/kmwatch.toml, --worker, "$(POD)", --state, /var/lib/kmwatch/state]
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: KMWATCH_HTTP__LISTEN, value: "0.0.0.0:9464"}
            - {name: NUMBA_CACHE_DIR, value: /var/lib/kmwatch/.cache}
          ports:
            - {name: http, containerPort: 9464}
          # A worker does not listen until it has compiled its engine, loaded its stations and taken its lease.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, failureThreshold: 720}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
          volumeMounts:
            - {name: settings, mountPath: /etc/kmwatch, readOnly: true}
            - {name: state, mountPath: /var/lib/kmwatch}
      volumes:
        - {{ common.settings(plan.tls) | indent(10) }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        {{ common.claim() | indent(8) }}
