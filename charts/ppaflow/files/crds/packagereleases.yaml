# Generated from ppaflow.api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: packagereleases.ppaflow.dev
spec:
  group: ppaflow.dev
  scope: Namespaced
  names:
    kind: PackageRelease
    plural: packagereleases
    singular: packagerelease
    shortNames:
    - prel
    categories:
    - ppaflow
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Archive
      type: string
      jsonPath: .spec.archive
    - name: Package
      type: string
      jsonPath: .spec.package
    - name: Version
      type: string
      jsonPath: .spec.version
    - name: Series
      type: string
      jsonPath: .spec.series
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Published")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Subscription
      type: string
      jsonPath: .spec.subscription
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Published")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: What Launchpad shows of one version of a package in one series.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              subscription:
                description: The subscription that follows it.
                type: string
              archive:
                description: The PPA.
                type: string
              package:
                description: The source package.
                type: string
              version:
                description: The Debian version.
                type: string
              series:
                description: The Ubuntu series.
                type: string
            required:
            - subscription
            - archive
            - package
            - version
            - series
            type: object
            description: Which release. Immutable.
            x-kubernetes-validations:
            - message: a release's identity cannot be changed
              rule: self == oldSelf
          status:
            properties:
              source:
                properties:
                  id:
                    description: Launchpad's ID of the source publication.
                    type: integer
                  status:
                    description: Pending, Published, Superseded, Deleted or Obsolete.
                    type: string
                  createdAt:
                    description: When it was accepted.
                    format: date-time
                    type: string
                  publishedAt:
                    format: date-time
                    type: string
                    description: When Launchpad marked it Published.
                  removedAt:
                    format: date-time
                    type: string
                    description: When it was superseded or deleted.
                  upload:
                    type: integer
                    description: Launchpad's ID of the upload. A copy has none.
                required:
                - id
                - status
                - createdAt
                type: object
                description: The newest source publication.
              builds:
                description: The builds, one per architecture.
                items:
                  properties:
                    id:
                      description: Launchpad's ID of the build.
                      type: integer
                    architecture:
                      description: Such as amd64.
                      type: string
                    state:
                      description: The state, as Launchpad's API spells it.
                      type: string
                    startedAt:
                      format: date-time
                      type: string
                      description: When this attempt started.
                    builtAt:
                      format: date-time
                      type: string
                      description: When this attempt ended.
                    url:
                      type: string
                      description: The build's page.
                    logUrl:
                      type: string
                      description: The build log, if there is one.
                    dependencies:
                      type: string
                      description: What a build in dependency wait is missing.
                    canRetry:
                      type: boolean
                      description: Whether Launchpad would retry it.
                    copied:
                      type: boolean
                      description: It was built for another archive or series, and its binaries were copied.
                    failures:
                      items:
                        type: string
                      type: array
                      description: The attempts that were seen to fail.
                    publishedAt:
                      format: date-time
                      type: string
                      description: When Launchpad marked the last of its binaries Published.
                    installable:
                      type: boolean
                      description: The apt index lists its binaries.
                    binariesRemoved:
                      type: string
                      description: Superseded or Deleted, if all its binaries have left the PPA although their source has
                        not.
                  required:
                  - id
                  - architecture
                  - state
                  type: object
                type: array
              binaries:
                description: The binary packages, without debug symbols.
                items:
                  properties:
                    name:
                      description: The binary package.
                      type: string
                    version:
                      description: Its version, which may differ from the source's.
                      type: string
                    architectures:
                      description: The architectures it was built for, or all.
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  - version
                  - architectures
                  type: object
                type: array
              archAllBuilder:
                type: string
                description: 'The architecture whose build makes, or may make, the Architecture: all packages.'
              dscRead:
                type: boolean
                description: The source's .dsc was read to settle archAllBuilder.
              obstacle:
                properties:
                  reason:
                    description: As one stable word.
                    type: string
                  message:
                    description: For people.
                    type: string
                required:
                - reason
                - message
                type: object
                description: What is known to keep it from being, or from being confirmed as, published.
              privateUrl:
                type: string
                description: A private PPA's apt address, without a name or a password.
              pruned:
                enum:
                - Release
                - Group
                type: string
                description: This release, or another of its base version, was here before and its runs may have been pruned.
              phase:
                enum:
                - Removed
                - Failed
                - Blocked
                - Building
                - Publishing
                - Published
                type: string
                description: The first that applies of Removed, Failed, Blocked, Building, Publishing and Published.
              conditions:
                description: Built and Published.
                items:
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, as one stable word.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                      description: When the status last changed.
                    observedGeneration:
                      type: integer
                      description: The generation of the spec that this describes.
                  required:
                  - type
                  - status
                  - reason
                  type: object
                type: array
            required:
            - source
            - phase
            type: object
            description: What Launchpad showed last.
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.subscription
    - jsonPath: .spec.package
    - jsonPath: .spec.version
    - jsonPath: .spec.series
    - jsonPath: .status.phase
