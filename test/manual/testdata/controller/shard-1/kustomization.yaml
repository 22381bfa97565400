resources: [../my-controller]
patches:
- target: {kind: Deployment}
  patch: |
    - {op: replace, path: /metadata/name, value: garboard-1}
    - {op: add, path: /spec/selector/matchLabels/shard, value: "1"}
    - {op: add, path: /spec/template/metadata/labels/shard, value: "1"}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --shard=1}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --shards=2}
