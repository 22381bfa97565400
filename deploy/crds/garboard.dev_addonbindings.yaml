---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
                description: Baseline is the cluster's health before the change.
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
                  clusterUID:
                    description: ClusterUID is the UID that the cluster had. The baseline
                      says nothing of a cluster that has been made anew since.
                    type: string
                type: object
              cluster:
                description: Cluster is the name of the Cluster, or of the Secret
                  that stands for one.
                type: string
                x-kubernetes-validations:
                - message: cluster cannot change
                  rule: self == oldSelf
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
                description: SetKind is ClusterResourceSet for one that has been taken
                  over, whose Revision is always 1. It is absent for an AddonSet.
                type: string
                x-kubernetes-validations:
                - message: setKind cannot change
                  rule: self == oldSelf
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
                    state:
                      description: 'State is where the add-on stands: Ready, Applied,
                        Waiting or Failed.'
                      type: string
                    unready:
                      description: Unready counts the objects that wait or have failed.
                      format: int32
                      type: integer
                  required:
                  - name
                  - ready
                  - state
                  - unready
                  type: object
                type: array
              broken:
                description: Broken says that an add-on has failed at Revision that
                  had not, and that the cluster has not been Sound since.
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
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  the status is about.
                format: int64
                type: integer
              revision:
                description: Revision is the last that reached the cluster.
                format: int64
                type: integer
              since:
                description: Since is when State began.
                format: date-time
                type: string
              sound:
                description: Sound says that the add-ons are no worse at Revision
                  than in the baseline.
                type: boolean
              soundChangedAt:
                description: SoundChangedAt is when Sound or Revision last changed,
                  or a suspension ended. The soak and the timeout count from it.
                format: date-time
                type: string
              state:
                description: 'State is where the cluster stands: Ready, Applied, Waiting,
                  Failed, Unreachable, Suspended or Pending.'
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
