# Generated from ppaflow.api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stageruns.ppaflow.dev
spec:
  group: ppaflow.dev
  scope: Namespaced
  names:
    kind: StageRun
    plural: stageruns
    singular: stagerun
    shortNames:
    - srun
    categories:
    - ppaflow
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Stage
      type: string
      jsonPath: .spec.stage
    - name: Package
      type: string
      jsonPath: .spec.package
    - name: Version
      type: string
      jsonPath: .spec.version
    - name: Series
      type: string
      jsonPath: .spec.series
    - name: Arch
      type: string
      jsonPath: .spec.architecture
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Subscription
      type: string
      jsonPath: .spec.subscription
      priority: 1
    - name: Result
      type: string
      jsonPath: .status.result
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: One run of one stage. People create these only to run a stage again, or for the past.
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
                description: The subscription whose stage this is.
                maxLength: 63
                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                type: string
              archive:
                maxLength: 512
                type: string
                description: The PPA.
              stage:
                description: The stage.
                maxLength: 63
                pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                type: string
              trigger:
                enum:
                - SourceAccepted
                - SourcePublished
                - BinaryAccepted
                - UploadRejected
                - UploadUnapproved
                - Built
                - Published
                - BuildFailed
                - BuildBlocked
                - Recovered
                - Stalled
                - Removed
                - StageFailed
                - ApprovalPending
                type: string
                description: The trigger that held.
              package:
                maxLength: 1024
                type: string
                description: The source package. A set or a snapshot has none.
              version:
                maxLength: 1024
                type: string
                description: The Debian version; for a group, the base version. A snapshot has none.
              series:
                maxLength: 64
                type: string
                description: The Ubuntu series. A group has none.
              architecture:
                maxLength: 64
                type: string
                description: 'The architecture, with per: Architecture.'
              attempt:
                maxLength: 64
                type: string
                description: When the failed attempt of the build started.
              upload:
                maxLength: 64
                type: string
                description: Launchpad's ID of the rejected or unapproved upload.
              cause:
                maxLength: 253
                type: string
                description: The run that failed or awaits approval.
              members:
                items:
                  properties:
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
                  - package
                  - version
                  - series
                  type: object
                maxItems: 5000
                type: array
                description: The exact releases that a group's run is for. Left out of a request, they are the group's present
                  ones.
                x-kubernetes-validations:
                - message: a group's members cannot be changed
                  rule: self == oldSelf
              requestedBy:
                maxLength: 512
                minLength: 1
                type: string
                description: 'For a rerun or a backfill: the Kubernetes user name of whoever asked.'
              approval:
                properties:
                  by:
                    description: The Kubernetes user name of whoever decides.
                    maxLength: 512
                    minLength: 1
                    type: string
                  approved:
                    description: true lets the run start; false skips it.
                    type: boolean
                  reason:
                    maxLength: 1024
                    type: string
                    description: Why, for the record.
                  at:
                    format: date-time
                    type: string
                    description: When, by the clock of whoever decides.
                  actionDigest:
                    maxLength: 64
                    type: string
                    description: 'The action that was shown. Default: status.actionDigest as it was.'
                required:
                - by
                - approved
                type: object
                description: Set this to approve or reject the run.
              waivers:
                items:
                  properties:
                    by:
                      description: The Kubernetes user name of whoever waives.
                      maxLength: 512
                      minLength: 1
                      type: string
                    reason:
                      description: Why, for the record.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    passes:
                      description: What the run may pass. Of freezes and failed needs, it passes only those that there are
                        at the time.
                      items:
                        description: The reasons for a hold that a person may lift.
                        enum:
                        - Soaking
                        - Frozen
                        - NeedFailed
                        - WaitingForMembers
                        - Uninstallable
                        type: string
                      maxItems: 5
                      minItems: 1
                      type: array
                    at:
                      format: date-time
                      type: string
                      description: When, by the clock of whoever waives.
                  required:
                  - by
                  - reason
                  - passes
                  type: object
                maxItems: 20
                type: array
                description: Add one to let a waiting run pass what holds it.
              cancellation:
                properties:
                  by:
                    description: The Kubernetes user name of whoever cancels.
                    maxLength: 512
                    minLength: 1
                    type: string
                  reason:
                    maxLength: 1024
                    type: string
                    description: Why, for the record.
                  at:
                    format: date-time
                    type: string
                    description: When, by the clock of whoever cancels.
                required:
                - by
                type: object
                description: Set this to stop a waiting run or a running Job.
            required:
            - subscription
            - stage
            type: object
            x-kubernetes-validations:
            - message: 'only approval, waivers and cancellation can be changed: create a new StageRun to run a stage again'
              rule: 'self.subscription == oldSelf.subscription && self.stage == oldSelf.stage && has(self.members) == has(oldSelf.members)
                && (has(self.archive) ? has(oldSelf.archive) && self.archive == oldSelf.archive : !has(oldSelf.archive)) &&
                (has(self.trigger) ? has(oldSelf.trigger) && self.trigger == oldSelf.trigger : !has(oldSelf.trigger)) && (has(self.requestedBy)
                ? has(oldSelf.requestedBy) && self.requestedBy == oldSelf.requestedBy : !has(oldSelf.requestedBy)) && (has(self.__package__)
                ? has(oldSelf.__package__) && self.__package__ == oldSelf.__package__ : !has(oldSelf.__package__)) && (has(self.version)
                ? has(oldSelf.version) && self.version == oldSelf.version : !has(oldSelf.version)) && (has(self.series) ?
                has(oldSelf.series) && self.series == oldSelf.series : !has(oldSelf.series)) && (has(self.architecture) ?
                has(oldSelf.architecture) && self.architecture == oldSelf.architecture : !has(oldSelf.architecture)) && (has(self.attempt)
                ? has(oldSelf.attempt) && self.attempt == oldSelf.attempt : !has(oldSelf.attempt)) && (has(self.upload) ?
                has(oldSelf.upload) && self.upload == oldSelf.upload : !has(oldSelf.upload)) && (has(self.cause) ? has(oldSelf.cause)
                && self.cause == oldSelf.cause : !has(oldSelf.cause))'
            - message: a waiver or a cancellation stays on record
              rule: (!has(oldSelf.cancellation) || has(self.cancellation) && self.cancellation == oldSelf.cancellation) &&
                (!has(oldSelf.waivers) || has(self.waivers) && size(self.waivers) >= size(oldSelf.waivers))
            description: The business key, and what people have decided.
          status:
            properties:
              phase:
                enum:
                - Waiting
                - Shadowed
                - Running
                - Succeeded
                - Failed
                - Lost
                - Skipped
                type: string
                description: Waiting or Running, then Succeeded, Failed, Lost, Skipped or Shadowed.
              reason:
                type: string
                description: Why, as one stable word.
              message:
                type: string
                description: Why, for people.
              action:
                type: string
                description: job, install, notify, promote or retryBuild.
              members:
                description: The releases that it covers.
                items:
                  properties:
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
                  - package
                  - version
                  - series
                  type: object
                type: array
              missing:
                items:
                  type: string
                type: array
                description: The expected series for which alone its group waits.
              causes:
                items:
                  type: string
                type: array
                description: The failed runs that a grouped StageFailed run is about.
              shadow:
                type: boolean
                description: It was made in Shadow mode, and stays a shadow.
              triggeredAt:
                format: date-time
                type: string
                description: The trigger's time.
              queuedAt:
                format: date-time
                type: string
                description: When the operator first saw the trigger.
              pendingSince:
                format: date-time
                type: string
                description: When it began to await approval.
              actionDigest:
                type: string
                description: Identifies the stage's action, which an approval covers.
              decidedAt:
                format: date-time
                type: string
                description: When the operator first saw the approval or rejection.
              lapsedApproval:
                properties:
                  by:
                    description: Who had approved.
                    type: string
                  at:
                    description: When the approval lapsed.
                    format: date-time
                    type: string
                  cause:
                    description: What changed.
                    type: string
                required:
                - by
                - at
                - cause
                type: object
                description: The last approval that was taken off the run.
              waivedAt:
                items:
                  format: date-time
                  type: string
                type: array
                description: When each waiver was given, and at the latest when the operator first saw it.
              failedNeeds:
                items:
                  type: string
                type: array
                description: The failed runs that hold it, and that a waiver would pass. The first 1,000.
              waivedNeeds:
                items:
                  type: string
                type: array
                description: The failed runs that waivers have passed.
              kept:
                type: boolean
                description: It has awaited a soak, a freeze or an approval, so a later version does not take its place.
              heldUntil:
                format: date-time
                type: string
                description: When the soak or the freeze that holds it ends.
              startedAt:
                format: date-time
                type: string
                description: When the action first started.
              finishedAt:
                format: date-time
                type: string
                description: When it reached its final phase.
              notBefore:
                format: date-time
                type: string
                description: When the action is tried again.
              deadline:
                format: date-time
                type: string
                description: When a Job that has not started, or a copy that is not published, fails the run.
              attempts:
                type: integer
                description: How often the notification or the retry was sent.
              result:
                type: string
                description: 'Where to see the result: job/<name>, or a URL.'
              job:
                properties:
                  name:
                    description: The Job's name.
                    type: string
                  uid:
                    description: The one Job that this run may start.
                    type: string
                required:
                - name
                - uid
                type: object
                description: The Job.
              exitCode:
                type: integer
                description: Of the container that decided the Job's outcome.
              terminationMessage:
                type: string
                description: That container's last words. They are the Job's own text, cut to size.
              copies:
                items:
                  properties:
                    package:
                      description: The source package.
                      type: string
                    version:
                      description: The Debian version.
                      type: string
                    series:
                      description: The Ubuntu series.
                      type: string
                    archive:
                      description: The PPA to copy to.
                      type: string
                    origin:
                      type: string
                      description: The PPA to copy from, unless it is the subscription's.
                    toSeries:
                      description: The series to copy to.
                      type: string
                    state:
                      description: 'Requested: the request may have been sent. Accepted: Launchpad took it. Arrived: the destination
                        shows it. Installable: its index lists it.'
                      enum:
                      - Planned
                      - Requested
                      - Accepted
                      - Arrived
                      - Installable
                      - Skipped
                      type: string
                    architectures:
                      items:
                        type: string
                      type: array
                      description: 'What has to arrive: each architecture that the origin had binaries for, and all for Architecture:
                        all.'
                    isNew:
                      type: boolean
                      description: The destination had no version of the package in that series, so there is none to roll
                        back to.
                    via:
                      type: string
                      description: The destination's own series that it was copied onward from, if Launchpad would refuse
                        it from the origin.
                    requestedAt:
                      format: date-time
                      type: string
                      description: When it was last requested.
                    deadline:
                      format: date-time
                      type: string
                      description: When it fails the run unless it is published. A copy that waits for its turn has none.
                    message:
                      type: string
                      description: What it waits for, or why it was skipped.
                  required:
                  - package
                  - version
                  - series
                  - archive
                  - toSeries
                  type: object
                type: array
                description: The copies of a promotion.
              together:
                items:
                  type: string
                type: array
                description: The promotions that go as one, since each needs another. The first makes the copies of them all.
              build:
                type: integer
                description: Launchpad's ID of the build to retry.
            type: object
            description: How far it is, and why.
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.subscription
    - jsonPath: .spec.stage
    - jsonPath: .spec.package
    - jsonPath: .spec.version
    - jsonPath: .spec.cancellation.by
    - jsonPath: .status.phase
    - jsonPath: .status.reason
