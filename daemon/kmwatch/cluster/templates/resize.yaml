{% import "pod.yaml" as common %}
# From {{ before }} workers to {{ workers }}. Scale the StatefulSet to 0, apply this, and when it is complete apply workers.yaml.
{% for worker in range(before, workers) %}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: state-kmwatch-{{ worker }}
spec:
  {{ common.claim() | indent(2) }}
---
{% endfor %}
apiVersion: batch/v1
kind: Job
metadata:
  name: kmwatch-resize
spec:
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      {{ common.pod() | indent(6) }}
      restartPolicy: OnFailure
      containers:
        - {{ common.container(plan.image) | indent(10) }}
          args:
            - cluster
            - resize
            - --config=/etc/kmwatch/kmwatch.toml
            - --workers={{ workers }}
{% for worker in range(folders) %}
            - /workers/{{ worker }}/state
{% endfor %}
          env:
            - {name: NUMBA_CACHE_DIR, value: /workers/0/.cache}
          volumeMounts:
            - {name: settings, mountPath: /etc/kmwatch, readOnly: true}
{% for worker in range(folders) %}
            - {name: state-{{ worker }}, mountPath: /workers/{{ worker }}}
{% endfor %}
      volumes:
        - {{ common.settings(plan.tls) | indent(10) }}
{% for worker in range(folders) %}
        - {name: state-{{ worker }}, persistentVolumeClaim: {claimName: state-kmwatch-{{ worker }}}}
{% endfor %}
