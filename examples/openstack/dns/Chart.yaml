apiVersion: v2
name: dns
version: 1.0.0
description: CoreDNS as the cluster DNS
