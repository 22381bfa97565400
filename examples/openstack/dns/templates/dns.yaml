apiVersion: v1
kind: Service
metadata: {name: kube-dns}
spec:
  clusterIP: {{ required "set clusterIP" .Values.clusterIP }}
  selector: {app: coredns}
  ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53, protocol: TCP}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns}
data:
  Corefile: |
    . {
      ready
      kubernetes {{ .Values.domain }} in-addr.arpa ip6.arpa
      forward . /etc/resolv.conf
      cache 30
      reload
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: coredns}
  template:
    metadata:
      labels: {app: coredns}
    spec:
      serviceAccountName: coredns
      priorityClassName: system-cluster-critical
      dnsPolicy: Default
      tolerations: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
      containers:
      - name: coredns
        image: {{ required "set image" .Values.image }}
        args: [-conf, /etc/coredns/Corefile]
        readinessProbe: {httpGet: {path: /ready, port: 8181}}
        volumeMounts: [{name: config, mountPath: /etc/coredns}]
      volumes: [{name: config, configMap: {name: coredns}}]
