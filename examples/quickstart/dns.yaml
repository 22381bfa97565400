# Every kubelet is told this address in advance, so no other Service may take it.
apiVersion: v1
kind: Service
metadata:
  name: cluster-dns
  namespace: platform
spec:
  clusterIP: 10.96.0.10
  selector:
    app: cluster-dns
  ports:
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster-dns
  namespace: platform
spec:
  replicas: 2
  selector:
    matchLabels:
      app: cluster-dns
  template:
    metadata:
      labels:
        app: cluster-dns
    spec:
      dnsPolicy: Default
      containers:
        - name: coredns
          image: coredns/coredns:1.11.3
          args: [-conf, /etc/coredns/Corefile]
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: cluster-dns
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-dns
  namespace: platform
data:
  Corefile: |
    .:53 {
        errors
        forward . /etc/resolv.conf
        cache 30
    }
