image: ""
clusterIP: ""
domain: cluster.local
replicas: 2
