apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: openstack-cloud-controller-manager
  annotations:
    # It starts before anything routes Service addresses.
    garboard.dev/inject-api-endpoint: "true"
spec:
  selector:
    matchLabels: {app: openstack-cloud-controller-manager}
  template:
    metadata:
      labels: {app: openstack-cloud-controller-manager}
    spec:
      serviceAccountName: cloud-controller-manager
      priorityClassName: system-cluster-critical
      hostNetwork: true
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      containers:
      - name: manager
        image: ${vars.registry}/provider-os/openstack-cloud-controller-manager:v1.34.0
        command: [/bin/openstack-cloud-controller-manager]
        args:
        - --cloud-provider=openstack
        - --cloud-config=/etc/config/cloud.conf
        - --cluster-name=${vars.clusterName}
        - --bind-address=127.0.0.1
        volumeMounts: [{name: config, mountPath: /etc/config, readOnly: true}]
      volumes: [{name: config, secret: {secretName: cloud-config}}]
