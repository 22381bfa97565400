apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: garboard
  namespace: garboard-system
spec:
  groups:
  - name: garboard
    rules:
    - alert: GarboardControllerDown
      expr: absent(leader_election_master_status{name="garboard-shard-0"} == 1)
      for: 2m
      labels: {severity: critical}
      annotations:
        summary: No Garboard controller leads, so nothing is repaired or rolled out.
        description: Run `garboard status garboard` on the management cluster.
    - alert: GarboardClustersStale
      expr: garboard_set_stale_clusters > 0
      for: 2m
      labels: {severity: critical}
      annotations:
        summary: 'No controller serves {{ $value }} clusters of {{ $labels.namespace }}/{{ $labels.set }}.'
        description: A shard is missing, or the management cluster does not answer.
    - alert: GarboardRolloutHalted
      expr: garboard_set_halted == 1
      labels: {severity: critical}
      annotations:
        summary: 'A change to {{ $labels.namespace }}/{{ $labels.set }} has done harm, and has halted.'
        description: '`garboard fleet status {{ $labels.set }} -n {{ $labels.namespace }}` has the cause and the next step.'
    - alert: GarboardRolledBack
      expr: garboard_set_rolled_back == 1
      labels: {severity: warning}
      annotations:
        summary: 'The clusters of {{ $labels.namespace }}/{{ $labels.set }} are kept behind its sources.'
        description: '`garboard fleet history {{ $labels.set }} -n {{ $labels.namespace }}` says why.'
    - alert: GarboardSetStuck
      expr: max by (namespace, set) (garboard_set_state{reason=~"SourceError|InvalidSpec|Unproven|MassPrune"}) == 1
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.set }} cannot go on without a person.'
        description: '`garboard fleet status {{ $labels.set }} -n {{ $labels.namespace }}` has the cause and the next step.'
    - alert: GarboardClustersTroubled
      expr: garboard_set_clusters{reason=~"Failed|Fight|Unreachable"} > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.set }} says {{ $labels.reason }} on {{ $value }} clusters.'
        description: '`garboard fleet status {{ $labels.set }} -n {{ $labels.namespace }}` names them.'
