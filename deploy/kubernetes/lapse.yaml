# Needs a ConfigMap and a Secret, both called lapse, and an image built from the
# Dockerfile: see docs/deploying.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lapse
spec:
  replicas: 2
  # Long enough for a worker with the wrong config to be refused, which stops the rollout.
  minReadySeconds: 10
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: lapse }
  template:
    metadata:
      labels: { app.kubernetes.io/name: lapse }
    spec:
      automountServiceAccountToken: false
      # Or the Service below would set LAPSE_* variables of its own.
      enableServiceLinks: false
      # A worker drains for up to 15 s.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - name: config
          configMap: { name: lapse }
      initContainers:
        # Safe to run from every pod at once. Remove it if an administrator runs `lapse migrate --sql`.
        - name: migrate
          image: lapse:latest
          args: [migrate]
          envFrom: [{ secretRef: { name: lapse } }]
          volumeMounts: [{ name: config, mountPath: /etc/lapse }]
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
      containers:
        - name: worker
          image: lapse:latest
          args: [worker]
          envFrom: [{ secretRef: { name: lapse } }]
          volumeMounts: [{ name: config, mountPath: /etc/lapse }]
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          ports: [{ name: http, containerPort: 8780 }]
          # /healthz answers during an outage, which a restart would not mend.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          # Not /readyz: payments must reach the API also while nothing can be cancelled.
          readinessProbe:
            httpGet: { path: /readyz/api, port: http }
            periodSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: lapse
spec:
  selector: { app.kubernetes.io/name: lapse }
  ports: [{ name: http, port: 8780, targetPort: http }]
