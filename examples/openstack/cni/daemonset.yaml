apiVersion: v1
kind: ConfigMap
metadata: {name: flannel}
data:
  net-conf.json: |
    {"Network": "${cluster.podCIDR}", "Backend": {"Type": "vxlan", "MTU": ${vars.mtu}}}
  10-flannel.conflist: |
    {"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "flannel", "delegate": {"isDefaultGateway": true}}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: flannel
  annotations: {garboard.dev/inject-api-endpoint: flannel}
spec:
  selector:
    matchLabels: {app: flannel}
  template:
    metadata:
      labels: {app: flannel}
    spec:
      serviceAccountName: flannel
      priorityClassName: system-node-critical
      hostNetwork: true
      tolerations: [{operator: Exists}]
      initContainers:
      - name: plugin
        image: ${vars.registry}/flannel-io/flannel-cni-plugin:v1.7.1-flannel1
        command: [cp, /flannel, /host/bin/]
        volumeMounts: [{name: bin, mountPath: /host/bin}]
      - name: network
        image: ${vars.registry}/flannel-io/flannel:v0.27.0
        command: [cp, /etc/kube-flannel/10-flannel.conflist, /host/net.d/]
        volumeMounts: [{name: config, mountPath: /etc/kube-flannel}, {name: networks, mountPath: /host/net.d}]
      containers:
      - name: flannel
        image: ${vars.registry}/flannel-io/flannel:v0.27.0
        command: [/opt/bin/flanneld, --kube-subnet-mgr, --ip-masq]
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
        volumeMounts: [{name: config, mountPath: /etc/kube-flannel}, {name: run, mountPath: /run/flannel}]
      volumes:
      - {name: config, configMap: {name: flannel}}
      - {name: bin, hostPath: {path: /opt/cni/bin}}
      - {name: networks, hostPath: {path: /etc/cni/net.d}}
      - {name: run, hostPath: {path: /run/flannel}}
