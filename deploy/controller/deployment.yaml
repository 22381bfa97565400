apiVersion: apps/v1
kind: Deployment
metadata:
  name: garboard
  namespace: garboard-system
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: garboard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: garboard}
    spec:
      serviceAccountName: garboard
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: garboard}
      containers:
      - name: controller
        image: garboard:latest
        imagePullPolicy: IfNotPresent
        args:
        - controller
        - --leader-elect
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        env:
        - {name: GARBOARD_CACHE, value: /cache}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: probes, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: probes}
        readinessProbe:
          httpGet: {path: /readyz, port: probes}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: cache, mountPath: /cache}
      volumes:
      # Sources that are Secrets are unpacked here, so it stays off the node's disk.
      - name: tmp
        emptyDir: {medium: Memory}
      # Past the limit the pod is replaced, which empties the cache.
      - name: cache
        emptyDir: {sizeLimit: 4Gi}
