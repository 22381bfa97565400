---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: addonbindings.garboard.dev
spec:
  group: garboard.dev
  names:
    categories:
    - garboard
    kind: AddonBinding
    listKind: AddonBindingList
    plural: addonbindings
    singular: addonbinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.set
      name: Set
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AddonBinding is one set on one cluster. The controller writes
          all of it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: AddonBindingSpec is what the rollout has decided for the
              cluster.
            properties:
              baseline:
                description: Baseline is the cluster's health before the change. A
                  turn writes nothing to the cluster until it has one.
                properties:
                  addons:
                    description: Addons are the add-ons that the cluster had.
                    items:
                      description: AddonBaseline is what a rollout compares of one
                        add-on.
                      properties:
                        failure:
                          description: Failure is the code and the object of the first
                            cause, if the add-on had failed.
                          type: string
                        name:
                          description: Name is the add-on's name.
                          type: string
                        ready:
                          description: Ready counts the objects that were healthy.
                          format: int32
                          type: integer
                        unready:
                          description: Unready counts the objects that waited or had
                            failed.
                          format: int32
                          type: integer
                      required:
                      - name
                      - ready
                      - unready
                      type: object
                    type: array
                  census:
                    description: Census is the pods and nodes that it had.
                    properties:
                      readyNodes:
                        description: ReadyNodes counts the nodes that are Ready.
                        format: int32
                        type: integer
                      unreadyNodes:
                        description: UnreadyNodes counts the others.
                        format: int32
                        type: integer
                      workloads:
                        description: Workloads has each Deployment, DaemonSet and
                          StatefulSet.
                        items:
                          description: Workload counts the pods of one object.
                          properties:
                            addon:
                              description: Addon is the add-on that has it.
                              type: string
                            generation:
                              description: Generation is that of its spec.
                              format: int64
                              type: integer
                            manual:
                              description: Manual says that all its pods are of an
                                earlier template, and are replaced only by hand.
                              type: boolean
                            name:
                              description: Name is its kind, namespace and name.
                              type: string
                            ready:
                              description: Ready counts its ready pods. Those of an
                                earlier template count only if they are replaced by
                                hand.
                              format: int32
                              type: integer
                            wanted:
                              description: Wanted counts the pods that it should have.
                              format: int32
                              type: integer
                          required:
                          - addon
                          - name
                          type: object
                        type: array
                    type: object
                  clusterUID:
                    description: ClusterUID is the UID that the cluster had. The baseline
                      says nothing of a cluster that has been made anew since.
                    type: string
                  from:
                    description: From is the revision that it had, or 0.
                    format: int64
                    type: integer
                  over:
                    description: Over says that the change is no longer watched. The
                      counts are dropped then.
                    type: boolean
                  revision:
                    description: Revision is the one that this turn gives.
                    format: int64
                    type: integer
                  turn:
                    description: Turn is the last that has begun, and is measured
                      against this baseline.
                    format: int64
                    type: integer
                type: object
              cluster:
                description: Cluster is the name of the Cluster, or of the Secret
                  that stands for one.
                type: string
                x-kubernetes-validations:
                - message: cluster cannot change
                  rule: self == oldSelf
              deferred:
                description: Deferred names the add-ons that could not be applied
                  when this turn passed. Once they can, that takes another turn.
                items:
                  type: string
                type: array
              excused:
                description: Excused says that a person has lifted the halt that this
                  turn caused.
                type: boolean
              inputs:
                description: Inputs are what the add-ons are rendered with until the
                  next turn.
                properties:
                  clusterUID:
                    description: ClusterUID is the UID that the cluster had.
                    type: string
                  entry:
                    additionalProperties:
                      type: string
                    description: Entry has the facts of the cluster's entry, if they
                      decide whether some add-on is enabled, or which source it has.
                    type: object
                  facts:
                    additionalProperties:
                      type: string
                    description: Facts has each fact that is used, by name. One that
                      the cluster lacks is empty.
                    type: object
                  turn:
                    description: Turn is the one that they belong to.
                    format: int64
                    type: integer
                  variables:
                    additionalProperties:
                      type: string
                    description: Variables has a keyed digest of each value that is
                      read from an object of the cluster.
                    type: object
                type: object
              leave:
                description: Leave says that this turn deletes the set's add-ons from
                  the cluster.
                type: boolean
              revision:
                description: Revision is the one that the cluster should have.
                format: int64
                minimum: 1
                type: integer
              set:
                description: Set is the set's name.
                type: string
                x-kubernetes-validations:
                - message: set cannot change
                  rule: self == oldSelf
              setKind:
                description: SetKind is ClusterAddonSet, or ClusterResourceSet for
                  one that has been taken over, whose Revision is always 1. It is
                  absent for an AddonSet.
                type: string
                x-kubernetes-validations:
                - message: setKind cannot change
                  rule: self == oldSelf
              turn:
                description: Turn rises each time that the rollout lets the cluster
                  change. Before its first turn, a cluster only gets what it lacks.
                format: int64
                type: integer
            required:
            - cluster
            - revision
            - set
            type: object
            x-kubernetes-validations:
            - message: setKind cannot change
              rule: has(self.setKind) == has(oldSelf.setKind)
          status:
            description: AddonBindingStatus is what was last seen of the cluster.
            properties:
              addons:
                description: Addons has each add-on as it was last seen.
                items:
                  description: AddonStatus is one add-on on one cluster.
                  properties:
                    causes:
                      description: Causes has the first few reasons why it is not
                        Ready, failures first.
                      items:
                        description: Cause is why something is not as it should be.
                        properties:
                          addon:
                            description: Addon is the add-on that has the object.
                              Only a fight states it.
                            type: string
                          blockedBy:
                            description: BlockedBy is the add-on in the way, if there
                              is one. It is named as in the status of its own binding,
                              which may be another set's.
                            type: string
                          code:
                            description: Code is for programs.
                            type: string
                          detail:
                            description: Detail is what lies behind it.
                            type: string
                          hint:
                            description: Hint is what to do next.
                            type: string
                          message:
                            description: Message says what is wrong.
                            type: string
                          object:
                            description: Object is the first object that it holds
                              up.
                            type: string
                          others:
                            description: Others counts the other objects that it holds
                              up.
                            format: int32
                            type: integer
                          source:
                            description: Source is the file and line of that object's
                              manifest.
                            type: string
                        required:
                        - code
                        - message
                        type: object
                      type: array
                    name:
                      description: Name is the add-on's name.
                      type: string
                    ready:
                      description: Ready counts the healthy objects, of the kinds
                        that can be unhealthy.
                      format: int32
                      type: integer
                    release:
                      description: Release is the number of its newest release on
                        the cluster.
                      format: int32
                      type: integer
                    state:
                      description: 'State is where the add-on stands: Ready, Applied,
                        Waiting or Failed.'
                      type: string
                    unready:
                      description: Unready counts the objects that wait or have failed.
                      format: int32
                      type: integer
                    version:
                      description: Version is its chart's version, the tag or commit
                        of its remote source, or the ConfigMap or Secret that it has
                        among its alternatives.
                      type: string
                  required:
                  - name
                  - ready
                  - state
                  - unready
                  type: object
                type: array
              awaitsTurn:
                description: AwaitsTurn lists the changes that wait for the cluster's
                  next turn, other than a new revision.
                items:
                  type: string
                type: array
              awaitsTurnSince:
                description: AwaitsTurnSince is when that list last changed.
                format: date-time
                type: string
              broken:
                description: Broken says that an add-on has failed that had not, or
                  that the cluster was still worse after the timeout. It lasts until
                  the cluster is Sound.
                type: boolean
              cause:
                description: Cause is why the cluster is Unreachable or Suspended,
                  or the revision cannot be read.
                properties:
                  addon:
                    description: Addon is the add-on that has the object. Only a fight
                      states it.
                    type: string
                  blockedBy:
                    description: BlockedBy is the add-on in the way, if there is one.
                      It is named as in the status of its own binding, which may be
                      another set's.
                    type: string
                  code:
                    description: Code is for programs.
                    type: string
                  detail:
                    description: Detail is what lies behind it.
                    type: string
                  hint:
                    description: Hint is what to do next.
                    type: string
                  message:
                    description: Message says what is wrong.
                    type: string
                  object:
                    description: Object is the first object that it holds up.
                    type: string
                  others:
                    description: Others counts the other objects that it holds up.
                    format: int32
                    type: integer
                  source:
                    description: Source is the file and line of that object's manifest.
                    type: string
                required:
                - code
                - message
                type: object
              clusterUID:
                description: ClusterUID is the UID of the cluster's kube-system Namespace.
                type: string
              conditions:
                description: Conditions has Ready, whose reason is State, or Fight.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fights:
                description: Fights lists objects that another writer keeps changing.
                items:
                  description: Cause is why something is not as it should be.
                  properties:
                    addon:
                      description: Addon is the add-on that has the object. Only a
                        fight states it.
                      type: string
                    blockedBy:
                      description: BlockedBy is the add-on in the way, if there is
                        one. It is named as in the status of its own binding, which
                        may be another set's.
                      type: string
                    code:
                      description: Code is for programs.
                      type: string
                    detail:
                      description: Detail is what lies behind it.
                      type: string
                    hint:
                      description: Hint is what to do next.
                      type: string
                    message:
                      description: Message says what is wrong.
                      type: string
                    object:
                      description: Object is the first object that it holds up.
                      type: string
                    others:
                      description: Others counts the other objects that it holds up.
                      format: int32
                      type: integer
                    source:
                      description: Source is the file and line of that object's manifest.
                      type: string
                  required:
                  - code
                  - message
                  type: object
                type: array
              harm:
                description: Harm says what is worse than in the baseline.
                type: string
              lifecycle:
                description: Lifecycle says why the set holds the cluster's upgrade,
                  and which of its requests have no effect there.
                items:
                  description: Cause is why something is not as it should be.
                  properties:
                    addon:
                      description: Addon is the add-on that has the object. Only a
                        fight states it.
                      type: string
                    blockedBy:
                      description: BlockedBy is the add-on in the way, if there is
                        one. It is named as in the status of its own binding, which
                        may be another set's.
                      type: string
                    code:
                      description: Code is for programs.
                      type: string
                    detail:
                      description: Detail is what lies behind it.
                      type: string
                    hint:
                      description: Hint is what to do next.
                      type: string
                    message:
                      description: Message says what is wrong.
                      type: string
                    object:
                      description: Object is the first object that it holds up.
                      type: string
                    others:
                      description: Others counts the other objects that it holds up.
                      format: int32
                      type: integer
                    source:
                      description: Source is the file and line of that object's manifest.
                      type: string
                  required:
                  - code
                  - message
                  type: object
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  the status is about.
                format: int64
                type: integer
              passed:
                description: Passed says that the cluster was seen to be Sound at
                  the end of its soak, and has been since.
                type: boolean
              revision:
                description: Revision is the last that reached the cluster.
                format: int64
                type: integer
              rotated:
                description: Rotated says that all of those are new values of Secrets.
                type: boolean
              since:
                description: Since is when State began.
                format: date-time
                type: string
              sound:
                description: Sound says that the cluster is no worse at Revision than
                  in the baseline.
                type: boolean
              soundChangedAt:
                description: SoundChangedAt is when Sound or Turn last changed, or
                  a suspension ended. The soak and the timeout count from it.
                format: date-time
                type: string
              state:
                description: 'State is where the cluster stands: Ready, Applied, Waiting,
                  Failed, Unreachable, Suspended or Pending.'
                type: string
              turn:
                description: Turn is the last that reached the cluster.
                format: int64
                type: integer
              unchecked:
                description: Unchecked says that the cluster is new to the set, and
                  that some add-on has yet to be compared with what runs there.
                type: boolean
              unproven:
                description: Unproven says why the cluster tells nothing about Revision,
                  if it does not really run it.
                type: string
              warnings:
                description: Warnings has the first few warnings of the last pass.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
