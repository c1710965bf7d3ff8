# Generated from ppaflow.api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: packageuploadevents.ppaflow.dev
spec:
  group: ppaflow.dev
  scope: Namespaced
  names:
    kind: PackageUploadEvent
    plural: packageuploadevents
    singular: packageuploadevent
    shortNames:
    - pue
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Event
      type: string
      jsonPath: .spec.event
    - name: Package
      type: string
      jsonPath: .status.package
    - name: Version
      type: string
      jsonPath: .status.version
    - name: Reported
      type: string
      jsonPath: .spec.status
    - name: Launchpad
      type: string
      jsonPath: .status.observed
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Subscription
      type: string
      jsonPath: .spec.subscription
      priority: 1
    - name: Series
      type: string
      jsonPath: .status.series
      priority: 1
    - name: Arch
      type: string
      jsonPath: .status.architecture
      priority: 1
    - name: Reason
      type: string
      jsonPath: .status.reason
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: One webhook delivery, and what Launchpad showed when it was checked.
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
                description: The subscription that it was sent to.
                type: string
              deliveryID:
                description: X-Launchpad-Delivery.
                type: string
              eventType:
                description: X-Launchpad-Event-Type.
                type: string
              schemaVersion:
                description: The version of the payload's format.
                type: string
              receivedAt:
                description: When it arrived; for one recovered from Launchpad's records, when Launchpad made it.
                format: date-time
                type: string
              bodyDigest:
                description: sha256:<hex> of the body.
                type: string
              event:
                enum:
                - source
                - binary
                - build
                - ping
                type: string
                description: The event type in one word.
              archive:
                type: string
                description: The payload's archive.
              action:
                type: string
                description: The payload's action.
              status:
                type: string
                description: The status that the payload reported.
              packageName:
                type: string
                description: The payload's source package name.
              packageVersion:
                type: string
                description: The payload's version.
              packageUpload:
                pattern: ^/[^/]+/[^/]+/[+]upload/[0-9]+$
                type: string
                description: The payload's upload path.
              build:
                pattern: /[+]build/[0-9]+$
                type: string
                description: The payload's build path.
              buildlog:
                type: string
                description: The payload's log URL. It is never fetched.
              recovered:
                type: boolean
                description: It never arrived, and was read from Launchpad's record of deliveries.
            required:
            - subscription
            - deliveryID
            - eventType
            - schemaVersion
            - receivedAt
            - bodyDigest
            type: object
            description: The delivery. Immutable.
            x-kubernetes-validations:
            - message: a delivery cannot be changed
              rule: self == oldSelf
          status:
            properties:
              phase:
                enum:
                - Received
                - Processed
                - Ignored
                - Unconfirmed
                type: string
                description: Received, then Processed, Ignored, or Unconfirmed where Launchpad has no such thing.
              reason:
                type: string
                description: Why, as one stable word.
              message:
                type: string
                description: Why, for people.
              observed:
                type: string
                description: The state that Launchpad showed.
              package:
                type: string
                description: The source package that it is about.
              version:
                type: string
                description: The version that it is about.
              series:
                type: string
                description: The series that it is about.
              architecture:
                type: string
                description: The architecture that it is about.
              release:
                type: string
                description: The name of the PackageRelease.
              runs:
                items:
                  type: string
                type: array
                description: The names of that release's StageRuns at the time.
            type: object
            description: What came of it.
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.subscription
    - jsonPath: .status.package
    - jsonPath: .status.version
    - jsonPath: .status.phase
