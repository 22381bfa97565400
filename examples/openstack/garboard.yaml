# yaml-language-server: $schema=../../schema/garboard.schema.json
#
# Day 0 of a kubeadm cluster on OpenStack. Before it, the installer puts
# cloud.conf into the Secret kube-system/cloud-config.
#
#   garboard apply examples/openstack --var registry=YOUR_MIRROR
apiVersion: garboard.dev/v1alpha1
kind: Addons
vars:
  registry: registry.example.com
addons:
- name: cloud-controller
  source: {path: cloud-controller}
  namespace: kube-system
  vars:
    # Load balancers are found by this name, so no two clusters of a project may share it.
    clusterName: ${cluster.id}

- name: cni
  source: {path: cni}
  namespace: kube-flannel
  vars: {mtu: "1450"}

- name: dns
  source: {path: dns}
  namespace: kube-system
  dependsOn: [cni]
  values:
    image: ${vars.registry}/coredns/coredns:v1.12.1
    clusterIP: ${cluster.dnsIP}
