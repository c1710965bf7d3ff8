# Generated from ppaflow.api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ppasubscriptions.ppaflow.dev
spec:
  group: ppaflow.dev
  scope: Namespaced
  names:
    kind: PPASubscription
    plural: ppasubscriptions
    singular: ppasubscription
    shortNames:
    - ppasub
    - ppa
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
    - name: Mode
      type: string
      jsonPath: .spec.mode
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Swept
      type: date
      jsonPath: .status.lastSweepTime
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Webhook
      type: string
      jsonPath: .status.conditions[?(@.type=="WebhookHealthy")].reason
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: Follows one Launchpad PPA and runs stages on what happens in it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              archive:
                description: The PPA, such as ppa:acme/nightly, or its URL. Immutable.
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: 'does not name a PPA: write it as ppa:owner/name, such as ppa:acme/nightly, or paste the PPA''s
                    Launchpad URL'
                  rule: 'self.matches(r''(?i)^\s*(?:(?:ppa: *)?~?([a-z0-9][a-z0-9+.-]*)/(?:[+]archive/)?(?:ubuntu/)?([a-z0-9][a-z0-9+.-]*)/?|ppa:
                    *~?([a-z0-9][a-z0-9+.-]*)()/?|(?:(?:https?://)?(?:[a-z]+[.])*launchpad[.]net)?(?:/devel|/1[.]0)?/(?:~|%7e)([a-z0-9](?:[a-z0-9+.-]|%2b)*)/(?:[+]|%2b)archive/(?:ubuntu/)?([a-z0-9](?:[a-z0-9+.-]|%2b)*)(?:/|/(?:[+]|%2b)[^
                    ]*|/?[?#][^ ]*)?|(?:https?://)?(?:private-)?ppa[.]launchpad(?:content)?[.]net/([a-z0-9](?:[a-z0-9+.-]|%2b)*)/([a-z0-9](?:[a-z0-9+.-]|%2b)*)(?:/|/ubuntu(?:[/?#][^
                    ]*)?)?)\s*$'')'
                - message: 'cannot be changed: make a new subscription for another PPA'
                  rule: self == oldSelf
              mode:
                enum:
                - Shadow
                - Notify
                - Live
                type: string
                description: Shadow records what would run. Notify also runs notify stages. Live runs everything.
                default: Shadow
              webhook:
                properties:
                  secretRef:
                    properties:
                      name:
                        description: A Secret in the subscription's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                        type: string
                      key:
                        description: The key in that Secret. Spaces and newlines around the value are ignored.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: 'The secret that Launchpad signs with. Default, when managed: key secret of <subscription>-webhook.'
                  managed:
                    description: The operator registers the webhook, and makes the Secret if there is none.
                    type: boolean
                    default: false
                  rotationOverlap:
                    description: How long the old secret still works after the Secret changes.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'is not a duration: write a number and a unit (s, m, h or d), such as 90s, 1h30m or 30d'
                      rule: "self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$')"
                    default: 1h
                type: object
                x-kubernetes-validations:
                - message: 'give the webhook a secretRef or set managed: true; leave webhook out to work by polling'
                  rule: has(self.secretRef) || (has(self.managed) && self.managed)
                description: Leave out to work by polling alone.
              credentialsSecretRef:
                properties:
                  name:
                    description: A Secret in the subscription's namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    type: string
                  key:
                    description: The key in that Secret. Spaces and newlines around the value are ignored.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                - key
                type: object
                description: A launchpadlib credentials file, for private PPAs, managed webhooks, promote and retryBuild.
              match:
                description: 'Which releases to follow. Default: all.'
                properties:
                  packages:
                    description: Source package names, such as "acme-*".
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                  versions:
                    description: 'Whole Debian versions, such as "!*~rc*". Quote them: YAML reads 1.10 as a number.'
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                  series:
                    description: Ubuntu series by name or number, such as noble or "24.04".
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                  architectures:
                    description: Build architectures, such as "!riscv64".
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                type: object
              seriesSuffix:
                maxLength: 256
                minLength: 1
                type: string
                description: A glob for the end of the version that differs between series, such as "~mine*". Most schemes
                  need none.
              sweepInterval:
                description: How often to ask Launchpad for what no webhook announced.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: 'is not a duration: write a number and a unit (s, m, h or d), such as 90s, 1h30m or 30d'
                  rule: "self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$')"
                - message: must be 1s at least
                  rule: "!self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$') || duration(self.trim().replace('d',\
                    \ 'h')) >= duration('1s')"
                default: 10m
              retention:
                description: How long to keep events, and the records of releases that Launchpad has removed.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: 'is not a duration: write a number and a unit (s, m, h or d), such as 90s, 1h30m or 30d'
                  rule: "self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$')"
                - message: must be 1s at least
                  rule: "!self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$') || duration(self.trim().replace('d',\
                    \ 'h')) >= duration('1s')"
                default: 30d
              suspend:
                description: Keep storing and start nothing. Runs catch up on resume.
                type: boolean
                default: false
              maxConcurrentJobs:
                maximum: 100000
                minimum: 1
                type: integer
                description: 'How many Jobs run at once. The oldest run that is ready goes next. Default: no limit.'
              stages:
                description: What to do, and when.
                items:
                  properties:
                    name:
                      description: Unique in the subscription. A renamed stage is a new stage.
                      maxLength: 63
                      pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                      type: string
                    when:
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
                      description: 'The trigger. Default: that of the stages it needs, Published for install, or BuildFailed
                        for retryBuild.'
                    after:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: 'is not a duration: write a number and a unit (s, m, h or d), such as 90s, 1h30m or 30d'
                        rule: "self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$')"
                      - message: must be 1s at least
                        rule: "!self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$') || duration(self.trim().replace('d',\
                          \ 'h')) >= duration('1s')"
                      description: 'For Stalled: how long after acceptance a release must be Published.'
                    needs:
                      description: Stages whose runs must succeed first.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                        type: string
                      maxItems: 100
                      type: array
                    match:
                      description: Narrows the subscription's match.
                      properties:
                        packages:
                          description: Source package names, such as "acme-*".
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 1000
                          type: array
                        versions:
                          description: 'Whole Debian versions, such as "!*~rc*". Quote them: YAML reads 1.10 as a number.'
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 1000
                          type: array
                        series:
                          description: Ubuntu series by name or number, such as noble or "24.04".
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 1000
                          type: array
                        architectures:
                          description: Build architectures, such as "!riscv64".
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 1000
                          type: array
                      type: object
                    per:
                      enum:
                      - Architecture
                      - Release
                      - Version
                      - Set
                      - Snapshot
                      type: string
                      description: 'What gets one run. Default: Release, or Architecture for BinaryAccepted, install and retryBuild.'
                    order:
                      enum:
                      - Versions
                      - Latest
                      - Replace
                      - Any
                      type: string
                      description: 'Versions: one at a time, lowest first, never below one that started. Latest: also skip
                        those overtaken. Replace: also cancel an older one''s running Job. Any: no order. Default: Versions
                        for install, job and promote on success triggers, else Any.'
                    soak:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: 'is not a duration: write a number and a unit (s, m, h or d), such as 90s, 1h30m or 30d'
                        rule: "self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$')"
                      description: How long a run waits after its needs have succeeded, or else after its trigger.
                    freeze:
                      properties:
                        timeZone:
                          description: 'In which days begin and end, such as Europe/London. Default: UTC.'
                          maxLength: 64
                          type: string
                        days:
                          description: Days of each week, such as [Sat, Sun].
                          items:
                            maxLength: 16
                            type: string
                            x-kubernetes-validations:
                            - message: write one of Mon, Tue, Wed, Thu, Fri, Sat and Sun
                              rule: self.matches(r'(?i)^ *(mon(day)?|tue(s|sday)?|wed(nesday)?|thu(rs?|rsday)?|fri(day)?|sat(urday)?|sun(day)?)
                                *$')
                          maxItems: 7
                          type: array
                        dates:
                          description: Dates such as 2027-12-24, or ranges such as 2027-12-20..2028-01-03, which include both
                            ends.
                          items:
                            maxLength: 48
                            type: string
                            x-kubernetes-validations:
                            - message: write a date or a range, such as 2027-12-24 or 2027-12-20..2028-01-03
                              rule: self.matches(r'^ *([0-9]{4}-[0-9]{2}-[0-9]{2})(?:T00:00:00Z)? *(?:[.][.] *([0-9]{4}-[0-9]{2}-[0-9]{2})(?:T00:00:00Z)?
                                *)?$')
                            - message: the range ends before it begins
                              rule: '!self.contains(''..'') || self.find(''[0-9-]{10}'') <= self.substring(self.indexOf(''..'')
                                + 2).trim()'
                          maxItems: 100
                          type: array
                      type: object
                      x-kubernetes-validations:
                      - message: give the freeze days or dates
                        rule: (has(self.days) && size(self.days) > 0) || (has(self.dates) && size(self.dates) > 0)
                      - message: 'a freeze on every day would never end: to stop the stage, set suspend'
                        rule: '!has(self.days) || [''mon'', ''tue'', ''wed'', ''thu'', ''fri'', ''sat'', ''sun''].exists(day,
                          !self.days.exists(each, each.lowerAscii().contains(day)))'
                      description: Days on which no run starts.
                    suspend:
                      description: 'Start nothing in this stage. Its runs catch up on resume. Default: false.'
                      type: boolean
                    approval:
                      type: string
                      description: 'Manual: each run waits until a person approves it.'
                      enum:
                      - Manual
                    mode:
                      enum:
                      - Shadow
                      - Notify
                      - Live
                      type: string
                      description: Overrides the subscription's mode.
                    install:
                      properties:
                        image:
                          description: 'An image with apt, in which the release''s binaries are installed as root. Default:
                            ubuntu:$(PPAFLOW_SERIES).'
                          maxLength: 1024
                          minLength: 1
                          type: string
                        upgradeFrom:
                          maxLength: 512
                          type: string
                          x-kubernetes-validations:
                          - message: 'does not name a PPA: write it as ppa:owner/name, such as ppa:acme/nightly, or paste
                              the PPA''s Launchpad URL'
                            rule: 'self.matches(r''(?i)^\s*(?:(?:ppa: *)?~?([a-z0-9][a-z0-9+.-]*)/(?:[+]archive/)?(?:ubuntu/)?([a-z0-9][a-z0-9+.-]*)/?|ppa:
                              *~?([a-z0-9][a-z0-9+.-]*)()/?|(?:(?:https?://)?(?:[a-z]+[.])*launchpad[.]net)?(?:/devel|/1[.]0)?/(?:~|%7e)([a-z0-9](?:[a-z0-9+.-]|%2b)*)/(?:[+]|%2b)archive/(?:ubuntu/)?([a-z0-9](?:[a-z0-9+.-]|%2b)*)(?:/|/(?:[+]|%2b)[^
                              ]*|/?[?#][^ ]*)?|(?:https?://)?(?:private-)?ppa[.]launchpad(?:content)?[.]net/([a-z0-9](?:[a-z0-9+.-]|%2b)*)/([a-z0-9](?:[a-z0-9+.-]|%2b)*)(?:/|/ubuntu(?:[/?#][^
                              ]*)?)?)\s*$'')'
                          description: A PPA whose version is installed first, if it has an older one.
                        run:
                          maxLength: 32000
                          type: string
                          description: A shell command to run once they are installed.
                        skip:
                          description: Globs of binary packages not to install, unless another depends on them.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 1000
                          type: array
                        env:
                          description: The container's, such as http_proxy.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 200
                          type: array
                        resources:
                          description: The container's.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nodeSelector:
                          additionalProperties:
                            type: string
                          description: The Pod's. kubernetes.io/arch defaults to the run's architecture.
                          type: object
                        tolerations:
                          description: The Pod's.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 200
                          type: array
                        metadata:
                          properties:
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                              description: Added to the Job.
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                              description: Added to the Job.
                          type: object
                          description: The Job's labels and annotations. ppaflow chooses its name.
                        spec:
                          description: Part of a JobSpec, for anything else. ppaflow completes the container named install.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        startTimeout:
                          description: 'The run fails if no Pod has started after this long. Default: 1h.'
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: 'is not a duration: write a number and a unit (s, m, h or d), such as 90s, 1h30m or 30d'
                            rule: "self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$')"
                          - message: must be 1s at least
                            rule: "!self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$') || duration(self.trim().replace('d',\
                              \ 'h')) >= duration('1s')"
                        timeout:
                          description: 'The run fails if its Pod is not done after this long. Default: 1h.'
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: 'is not a duration: write a number and a unit (s, m, h or d), such as 90s, 1h30m or 30d'
                            rule: "self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$')"
                          - message: must be 1s at least
                            rule: "!self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$') || duration(self.trim().replace('d',\
                              \ 'h')) >= duration('1s')"
                      type: object
                      description: Install the release with apt, in a Job.
                    job:
                      properties:
                        metadata:
                          properties:
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                              description: Added to the Job.
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                              description: Added to the Job.
                          type: object
                          description: The Job's labels and annotations. ppaflow chooses its name.
                        spec:
                          description: A JobSpec, checked by a dry run. restartPolicy defaults to Never and backoffLimit to
                            0.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        startTimeout:
                          description: 'The run fails if no Pod has started after this long. Default: 1h.'
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: 'is not a duration: write a number and a unit (s, m, h or d), such as 90s, 1h30m or 30d'
                            rule: "self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$')"
                          - message: must be 1s at least
                            rule: "!self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$') || duration(self.trim().replace('d',\
                              \ 'h')) >= duration('1s')"
                      required:
                      - spec
                      type: object
                      description: Run a Job.
                    notify:
                      properties:
                        urlSecretRef:
                          properties:
                            name:
                              description: A Secret in the subscription's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                              type: string
                            key:
                              description: The key in that Secret. Spaces and newlines around the value are ignored.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: Where to POST.
                        format:
                          description: 'A Slack-compatible message, a structured CloudEvent (either spelling), or JSON: your
                            own body. Default: Slack.'
                          enum:
                          - Slack
                          - CloudEvents
                          - CloudEvent
                          - JSON
                          type: string
                        body:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: 'For format: JSON. In its string values, $(PPAFLOW_VERSION) and the other variables
                            of a Job are replaced.'
                        headersSecretRef:
                          properties:
                            name:
                              description: A Secret in the subscription's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                          description: Each key of this Secret is sent as a header.
                      required:
                      - urlSecretRef
                      type: object
                      x-kubernetes-validations:
                      - message: 'format: JSON needs a body, the object to send'
                        rule: has(self.body) || !(has(self.format) && self.format == 'JSON')
                      - message: 'a body is sent only with format: JSON'
                        rule: '!has(self.body) || (has(self.format) && self.format == ''JSON'')'
                      description: POST a message.
                    promote:
                      properties:
                        archive:
                          maxLength: 512
                          type: string
                          x-kubernetes-validations:
                          - message: 'does not name a PPA: write it as ppa:owner/name, such as ppa:acme/nightly, or paste
                              the PPA''s Launchpad URL'
                            rule: 'self.matches(r''(?i)^\s*(?:(?:ppa: *)?~?([a-z0-9][a-z0-9+.-]*)/(?:[+]archive/)?(?:ubuntu/)?([a-z0-9][a-z0-9+.-]*)/?|ppa:
                              *~?([a-z0-9][a-z0-9+.-]*)()/?|(?:(?:https?://)?(?:[a-z]+[.])*launchpad[.]net)?(?:/devel|/1[.]0)?/(?:~|%7e)([a-z0-9](?:[a-z0-9+.-]|%2b)*)/(?:[+]|%2b)archive/(?:ubuntu/)?([a-z0-9](?:[a-z0-9+.-]|%2b)*)(?:/|/(?:[+]|%2b)[^
                              ]*|/?[?#][^ ]*)?|(?:https?://)?(?:private-)?ppa[.]launchpad(?:content)?[.]net/([a-z0-9](?:[a-z0-9+.-]|%2b)*)/([a-z0-9](?:[a-z0-9+.-]|%2b)*)(?:/|/ubuntu(?:[/?#][^
                              ]*)?)?)\s*$'')'
                          description: 'The PPA to copy to. Default: the subscription''s own.'
                        from:
                          maxLength: 512
                          type: string
                          x-kubernetes-validations:
                          - message: 'does not name a PPA: write it as ppa:owner/name, such as ppa:acme/nightly, or paste
                              the PPA''s Launchpad URL'
                            rule: 'self.matches(r''(?i)^\s*(?:(?:ppa: *)?~?([a-z0-9][a-z0-9+.-]*)/(?:[+]archive/)?(?:ubuntu/)?([a-z0-9][a-z0-9+.-]*)/?|ppa:
                              *~?([a-z0-9][a-z0-9+.-]*)()/?|(?:(?:https?://)?(?:[a-z]+[.])*launchpad[.]net)?(?:/devel|/1[.]0)?/(?:~|%7e)([a-z0-9](?:[a-z0-9+.-]|%2b)*)/(?:[+]|%2b)archive/(?:ubuntu/)?([a-z0-9](?:[a-z0-9+.-]|%2b)*)(?:/|/(?:[+]|%2b)[^
                              ]*|/?[?#][^ ]*)?|(?:https?://)?(?:private-)?ppa[.]launchpad(?:content)?[.]net/([a-z0-9](?:[a-z0-9+.-]|%2b)*)/([a-z0-9](?:[a-z0-9+.-]|%2b)*)(?:/|/ubuntu(?:[/?#][^
                              ]*)?)?)\s*$'')'
                          description: 'The PPA to copy from. A version that was deleted there does not go. Default: the subscription''s
                            own.'
                        assume:
                          description: Globs of packages that users get elsewhere, such as a vendor's repository. A dependency
                            on one counts as met.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 1000
                          type: array
                        series:
                          x-kubernetes-preserve-unknown-fields: true
                          description: 'A list of series, or Supported: the release''s own and newer ones. Default: the release''s
                            own.'
                        timeout:
                          description: 'The run fails if the copy is not published this long after its request. Default: 3h.'
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: 'is not a duration: write a number and a unit (s, m, h or d), such as 90s, 1h30m or 30d'
                            rule: "self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$')"
                          - message: must be 1s at least
                            rule: "!self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$') || duration(self.trim().replace('d',\
                              \ 'h')) >= duration('1s')"
                      type: object
                      description: Copy the version with its binaries, and wait until the copy is published.
                    retryBuild:
                      properties:
                        limit:
                          description: 'How often one build is retried. Default: 3.'
                          maximum: 20
                          minimum: 1
                          type: integer
                        delay:
                          description: 'How long after the failure. Default: 1m.'
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: 'is not a duration: write a number and a unit (s, m, h or d), such as 90s, 1h30m or 30d'
                            rule: "self.matches(r'^ *([0-9]{1,6}([.][0-9]{1,9})?(ns|us|\xB5s|ms|s|m|h|d)){1,4} *$')"
                      type: object
                      description: Retry a failed build.
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give the stage exactly one of install, job, notify, promote and retryBuild
                    rule: '(has(self.install) ? 1 : 0) + (has(self.job) ? 1 : 0) + (has(self.notify) ? 1 : 0) + (has(self.promote)
                      ? 1 : 0) + (has(self.retryBuild) ? 1 : 0) == 1'
                  - message: give the stage a when, such as Published, or the stages that it needs
                    rule: has(self.when) || has(self.install) || has(self.retryBuild) || (has(self.needs) && size(self.needs)
                      > 0)
                  - message: with install, when must be Published
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.install) || !has(self.when) || self.when in ['Published'])
                  - message: with install, when must be Published
                    rule: (!has(self.install) || !has(self.when) || self.when in ['Published']) || !(!has(oldSelf.install)
                      || !has(oldSelf.when) || oldSelf.when in ['Published'])
                  - message: with install, per must be Architecture or Release
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.install) || !has(self.per) || self.per in ['Architecture', 'Release'])
                  - message: with install, per must be Architecture or Release
                    rule: (!has(self.install) || !has(self.per) || self.per in ['Architecture', 'Release']) || !(!has(oldSelf.install)
                      || !has(oldSelf.per) || oldSelf.per in ['Architecture', 'Release'])
                  - message: with promote, when must be Published, SourceAccepted, SourcePublished, Built or Recovered
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.promote) || !has(self.when) || self.when in ['Published', 'SourceAccepted',
                      'SourcePublished', 'Built', 'Recovered'])
                  - message: with promote, when must be Published, SourceAccepted, SourcePublished, Built or Recovered
                    rule: (!has(self.promote) || !has(self.when) || self.when in ['Published', 'SourceAccepted', 'SourcePublished',
                      'Built', 'Recovered']) || !(!has(oldSelf.promote) || !has(oldSelf.when) || oldSelf.when in ['Published',
                      'SourceAccepted', 'SourcePublished', 'Built', 'Recovered'])
                  - message: with promote, per must be Release, Version, Set or Snapshot
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.promote) || !has(self.per) || self.per in ['Release', 'Version',
                      'Set', 'Snapshot'])
                  - message: with promote, per must be Release, Version, Set or Snapshot
                    rule: (!has(self.promote) || !has(self.per) || self.per in ['Release', 'Version', 'Set', 'Snapshot'])
                      || !(!has(oldSelf.promote) || !has(oldSelf.per) || oldSelf.per in ['Release', 'Version', 'Set', 'Snapshot'])
                  - message: with retryBuild, when must be BuildFailed
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.retryBuild) || !has(self.when) || self.when in ['BuildFailed'])
                  - message: with retryBuild, when must be BuildFailed
                    rule: (!has(self.retryBuild) || !has(self.when) || self.when in ['BuildFailed']) || !(!has(oldSelf.retryBuild)
                      || !has(oldSelf.when) || oldSelf.when in ['BuildFailed'])
                  - message: with retryBuild, per must be Architecture
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.retryBuild) || !has(self.per) || self.per in ['Architecture'])
                  - message: with retryBuild, per must be Architecture
                    rule: (!has(self.retryBuild) || !has(self.per) || self.per in ['Architecture']) || !(!has(oldSelf.retryBuild)
                      || !has(oldSelf.per) || oldSelf.per in ['Architecture'])
                  - message: on SourceAccepted, SourcePublished or StageFailed, per must be Release, Version, Set or Snapshot
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.when) || !has(self.per) || !(self.when in ['SourceAccepted', 'SourcePublished',
                      'StageFailed']) || self.per in ['Release', 'Version', 'Set', 'Snapshot'])
                  - message: on SourceAccepted, SourcePublished or StageFailed, per must be Release, Version, Set or Snapshot
                    rule: (!has(self.when) || !has(self.per) || !(self.when in ['SourceAccepted', 'SourcePublished', 'StageFailed'])
                      || self.per in ['Release', 'Version', 'Set', 'Snapshot']) || !(!has(oldSelf.when) || !has(oldSelf.per)
                      || !(oldSelf.when in ['SourceAccepted', 'SourcePublished', 'StageFailed']) || oldSelf.per in ['Release',
                      'Version', 'Set', 'Snapshot'])
                  - message: on BinaryAccepted, per must be Architecture
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.when) || !has(self.per) || !(self.when in ['BinaryAccepted']) ||
                      self.per in ['Architecture'])
                  - message: on BinaryAccepted, per must be Architecture
                    rule: (!has(self.when) || !has(self.per) || !(self.when in ['BinaryAccepted']) || self.per in ['Architecture'])
                      || !(!has(oldSelf.when) || !has(oldSelf.per) || !(oldSelf.when in ['BinaryAccepted']) || oldSelf.per
                      in ['Architecture'])
                  - message: on Recovered, BuildFailed or BuildBlocked, per must be Release, Version, Set or Architecture
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.when) || !has(self.per) || !(self.when in ['Recovered', 'BuildFailed',
                      'BuildBlocked']) || self.per in ['Release', 'Version', 'Set', 'Architecture'])
                  - message: on Recovered, BuildFailed or BuildBlocked, per must be Release, Version, Set or Architecture
                    rule: (!has(self.when) || !has(self.per) || !(self.when in ['Recovered', 'BuildFailed', 'BuildBlocked'])
                      || self.per in ['Release', 'Version', 'Set', 'Architecture']) || !(!has(oldSelf.when) || !has(oldSelf.per)
                      || !(oldSelf.when in ['Recovered', 'BuildFailed', 'BuildBlocked']) || oldSelf.per in ['Release', 'Version',
                      'Set', 'Architecture'])
                  - message: on Stalled or Removed, per must be Release, Version or Set
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.when) || !has(self.per) || !(self.when in ['Stalled', 'Removed'])
                      || self.per in ['Release', 'Version', 'Set'])
                  - message: on Stalled or Removed, per must be Release, Version or Set
                    rule: (!has(self.when) || !has(self.per) || !(self.when in ['Stalled', 'Removed']) || self.per in ['Release',
                      'Version', 'Set']) || !(!has(oldSelf.when) || !has(oldSelf.per) || !(oldSelf.when in ['Stalled', 'Removed'])
                      || oldSelf.per in ['Release', 'Version', 'Set'])
                  - message: on UploadRejected, UploadUnapproved or ApprovalPending, per must be Release
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.when) || !has(self.per) || !(self.when in ['UploadRejected', 'UploadUnapproved',
                      'ApprovalPending']) || self.per in ['Release'])
                  - message: on UploadRejected, UploadUnapproved or ApprovalPending, per must be Release
                    rule: (!has(self.when) || !has(self.per) || !(self.when in ['UploadRejected', 'UploadUnapproved', 'ApprovalPending'])
                      || self.per in ['Release']) || !(!has(oldSelf.when) || !has(oldSelf.per) || !(oldSelf.when in ['UploadRejected',
                      'UploadUnapproved', 'ApprovalPending']) || oldSelf.per in ['Release'])
                  - message: on Stalled, after must say how long a release may take, such as 6h
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.when) || self.when != 'Stalled' || has(self.after))
                  - message: on Stalled, after must say how long a release may take, such as 6h
                    rule: (!has(self.when) || self.when != 'Stalled' || has(self.after)) || !(!has(oldSelf.when) || oldSelf.when
                      != 'Stalled' || has(oldSelf.after))
                  - message: only a stage on Stalled has after
                    optionalOldSelf: true
                    rule: 'oldSelf.hasValue() || (!has(self.after) || (has(self.when) ? self.when == ''Stalled'' : !(has(self.install)
                      || has(self.promote) || has(self.retryBuild))))'
                  - message: only a stage on Stalled has after
                    rule: '(!has(self.after) || (has(self.when) ? self.when == ''Stalled'' : !(has(self.install) || has(self.promote)
                      || has(self.retryBuild)))) || !(!has(oldSelf.after) || (has(oldSelf.when) ? oldSelf.when == ''Stalled''
                      : !(has(oldSelf.install) || has(oldSelf.promote) || has(oldSelf.retryBuild))))'
                  - message: a stage cannot need itself
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() || (!has(self.needs) || !(self.name in self.needs))
                  - message: a stage cannot need itself
                    rule: (!has(self.needs) || !(self.name in self.needs)) || !(!has(oldSelf.needs) || !(oldSelf.name in oldSelf.needs))
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: a stage needs one that does not exist
                  messageExpression: '''stage %s needs one that does not exist''.format([self.map(s, !(!has(s.needs) || sets.contains(self.map(t,
                    t.name), s.needs)), s.name)[0]])'
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() || (self.all(s, !has(s.needs) || sets.contains(self.map(t, t.name), s.needs)))
                - message: a stage needs one that does not exist
                  messageExpression: '''stage %s needs one that does not exist''.format([self.map(s, !(!has(s.needs) || sets.contains(self.map(t,
                    t.name), s.needs)), s.name)[0]])'
                  rule: (self.all(s, !has(s.needs) || sets.contains(self.map(t, t.name), s.needs))) || !(oldSelf.all(s, !has(s.needs)
                    || sets.contains(oldSelf.map(t, t.name), s.needs)))
            required:
            - archive
            type: object
            description: The PPA and its stages.
          status:
            properties:
              observedGeneration:
                description: The generation of the spec that this describes.
                type: integer
                default: -1
              conditions:
                description: Ready, WebhookHealthy and LaunchpadReachable; while not Ready, also Reconciling or Stalled.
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
              webhookPath:
                type: string
                description: The path to give Launchpad, after the receiver's public address.
              eventTypes:
                items:
                  type: string
                type: array
                description: The fewest webhook event types that the stages need.
              lastSweepTime:
                format: date-time
                type: string
                description: When the last sweep finished.
              lastDeliveryTime:
                format: date-time
                type: string
                description: When the last delivery arrived.
              waitingGroups:
                items:
                  properties:
                    stage:
                      description: The stage that waits.
                      type: string
                    subject:
                      description: Its package and base version, as far as it has them.
                      type: string
                    message:
                      description: What it waits for.
                      type: string
                  required:
                  - stage
                  - subject
                  - message
                  type: object
                type: array
                description: Groups of which some members are ready and others are not. The first 50.
            type: object
            description: Health, as the operator last saw it.
            default: {}
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'shorten the name to 63 characters: it is a label'
          rule: size(self.metadata.name) <= 63
    subresources:
      status: {}
