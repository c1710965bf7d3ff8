# What ppaflow 0.1.0 stored for one subscription, against the simulator. Never edit it.
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata: {creationTimestamp: '2027-01-02T12:57:08Z', generation: 1, name: nightly, namespace: default, resourceVersion: '272',
  uid: bbec10b0-41d3-45f6-afb2-d844fa8a0a45}
spec:
  archive: ppa:acme/nightly
  mode: Live
  retention: 30d
  stages:
  - job:
      spec:
        template:
          spec:
            containers:
            - command: [sh, -c, 'true']
              image: localhost/busybox:local
              name: main
            terminationGracePeriodSeconds: 0
      startTimeout: 1h
    match:
      architectures: ['!riscv64']
    name: smoke
    when: Published
  - approval: Manual
    job:
      spec:
        template:
          spec:
            containers:
            - command: [sh, -c, 'true']
              image: localhost/busybox:local
              name: main
            terminationGracePeriodSeconds: 0
      startTimeout: 1h
    name: ship
    needs: [smoke]
    per: Version
  - job:
      spec:
        template:
          spec:
            containers:
            - command: [sh, -c, 'true']
              image: localhost/busybox:local
              name: main
            terminationGracePeriodSeconds: 0
      startTimeout: 1h
    name: page
    per: Architecture
    when: BuildFailed
  - job:
      spec:
        template:
          spec:
            containers:
            - command: [sh, -c, 'true']
              image: localhost/busybox:local
              name: main
            terminationGracePeriodSeconds: 0
      startTimeout: 1h
    name: refused
    when: UploadRejected
  suspend: false
  sweepInterval: 1s
  webhook:
    managed: false
    rotationOverlap: 1h
    secretRef: {key: secret, name: nightly-webhook}
status:
  conditions:
  - {lastTransitionTime: '2027-01-02T12:57:08Z', message: 'Following ppa:acme/nightly in Live mode.', observedGeneration: 1,
    reason: Following, status: 'True', type: Ready}
  - {lastTransitionTime: '2027-01-02T12:57:08Z', message: Deliveries arrive., observedGeneration: 1, reason: Delivering, status: 'True',
    type: WebhookHealthy}
  - {lastTransitionTime: '2027-01-02T12:57:08Z', message: Launchpad answers., observedGeneration: 1, reason: Answering, status: 'True',
    type: LaunchpadReachable}
  eventTypes: ['archive:binary-build:0.1::cancelled', 'archive:binary-build:0.1::chrootwait', 'archive:binary-build:0.1::failedtobuild',
    'archive:binary-build:0.1::failedtoupload', 'archive:binary-build:0.1::fullybuilt', 'archive:source-package-upload:0.1::rejected']
  lastDeliveryTime: '2027-01-02T12:57:09.678780Z'
  lastSweepTime: '2027-01-02T12:57:12.067331Z'
  observedGeneration: 1
  webhookPath: /hooks/default/nightly
---
apiVersion: v1
data: {bookmarks.json: '{"marks":{"anchor":"2027-01-02T11:50:00Z","sources":2,"counters":[2,0,1,1,0],"blocked":0,"removed":{"Deleted":0}},"webhook":null,"audited":0}',
  state.json: '{"subscription":"nightly","archive":"ppa:acme/nightly","uid":"bbec10b0-41d3-45f6-afb2-d844fa8a0a45","retention":"P30D","startedAt":"2027-01-02T12:57:08.219640Z","horizons":{"smoke":[{"selector":{"trigger":"Published","scopes":[[{"architectures":["!riscv64"]}]],"live":true},"since":"2027-01-02T12:57:08.219640Z"}],"page":[{"selector":{"trigger":"BuildFailed","per":"Architecture","live":true},"since":"2027-01-02T12:57:08.219640Z"}],"refused":[{"selector":{"trigger":"UploadRejected","live":true},"since":"2027-01-02T12:57:08.219640Z"}],"ship":[{"selector":{"trigger":"Published","per":"Version","scopes":[[{"architectures":["!riscv64"]}]],"needs":["smoke"],"live":true},"since":"2027-01-02T12:57:08.219640Z"}]},"cursor":"2027-01-02T12:57:10Z","removalsCursor":"2027-01-02T12:57:09Z"}'}
kind: ConfigMap
metadata:
  creationTimestamp: '2027-01-02T12:57:08Z'
  labels: {app.kubernetes.io/managed-by: ppaflow, ppaflow.dev/subscription: nightly}
  name: ppaflow-nightly-f75fe966c0a7
  namespace: default
  resourceVersion: '267'
  uid: 1331325b-6965-4b04-88bb-2e8affe22978
---
apiVersion: ppaflow.dev/v1alpha1
kind: PackageRelease
metadata:
  creationTimestamp: '2027-01-02T12:57:09Z'
  generation: 1
  labels: {ppaflow.dev/package: broken, ppaflow.dev/subscription: nightly}
  name: broken-1-0-noble-84ac10859ecb
  namespace: default
  resourceVersion: '257'
  uid: b9595039-2277-44c0-9654-2b1a56bd8848
spec: {archive: 'ppa:acme/nightly', package: broken, series: noble, subscription: nightly, version: '1.0'}
status:
  archAllBuilder: amd64
  binaries: []
  builds:
  - architecture: amd64
    builtAt: '2027-01-02T12:57:09.585537Z'
    canRetry: true
    failures: ['2027-01-02T12:57:09.585537Z']
    id: 31000002
    logUrl: http://127.0.0.1:23981/~acme/+archive/ubuntu/nightly/+build/31000002/+files/buildlog_ubuntu-noble-amd64.broken_1.0_BUILDING.txt.gz
    startedAt: '2027-01-02T12:57:09.585537Z'
    state: Failed to build
    url: http://127.0.0.1:23981/~acme/+archive/ubuntu/nightly/+build/31000002
  conditions:
  - {lastTransitionTime: '2027-01-02T12:57:09Z', message: 'amd64: Failed to build.', reason: BuildFailed, status: 'False',
    type: Built}
  - {lastTransitionTime: '2027-01-02T12:57:09Z', message: 'amd64: Failed to build.', reason: BuildFailed, status: 'False',
    type: Published}
  phase: Failed
  source: {createdAt: '2027-01-02T12:57:09.573374Z', id: 17000002, status: Pending, upload: 38000003}
---
apiVersion: ppaflow.dev/v1alpha1
kind: PackageRelease
metadata:
  creationTimestamp: '2027-01-02T12:57:08Z'
  generation: 2
  labels: {ppaflow.dev/done: 'true', ppaflow.dev/package: libhello_8fd50bbbea29, ppaflow.dev/subscription: nightly}
  name: libhello-1-2-0-rc1-1-noble1-noble-5744ba858e9d
  namespace: default
  resourceVersion: '237'
  uid: 5b985a69-9033-49aa-a8a0-4764e9802268
spec: {archive: 'ppa:acme/nightly', package: libhello++, series: noble, subscription: nightly, version: '1:2.0~rc1-1~noble1'}
status:
  binaries:
  - architectures: [amd64]
    name: libhello++
    version: 1:2.0~rc1-1~noble1
  builds:
  - {architecture: amd64, builtAt: '2027-01-02T12:57:08.590463Z', id: 31000001, installable: true, logUrl: 'http://127.0.0.1:23981/~acme/+archive/ubuntu/nightly/+build/31000001/+files/buildlog_ubuntu-noble-amd64.libhello%2B%2B_1%3A2.0~rc1-1~noble1_BUILDING.txt.gz',
    publishedAt: '2027-01-02T12:57:08.812008Z', startedAt: '2027-01-02T12:57:08.590463Z', state: Successfully built, url: 'http://127.0.0.1:23981/~acme/+archive/ubuntu/nightly/+build/31000001'}
  conditions:
  - {lastTransitionTime: '2027-01-02T12:57:08Z', message: Built for amd64., reason: Built, status: 'True', type: Built}
  - {lastTransitionTime: '2027-01-02T12:57:09Z', message: The apt index lists amd64., reason: Installable, status: 'True',
    type: Published}
  phase: Published
  source: {createdAt: '2027-01-02T12:57:08.588028Z', id: 17000001, publishedAt: '2027-01-02T12:57:08.812008Z', status: Published,
    upload: 38000001}
---
apiVersion: ppaflow.dev/v1alpha1
kind: StageRun
metadata:
  creationTimestamp: '2027-01-02T12:57:09Z'
  generation: 2
  labels: {ppaflow.dev/package: broken, ppaflow.dev/stage: page, ppaflow.dev/subscription: nightly}
  name: page-broken-1-0-noble-amd64-31af4d78a632
  namespace: default
  resourceVersion: '251'
  uid: 332fff13-f371-4e07-8ec2-64ed6b532a5a
spec: {architecture: amd64, archive: 'ppa:acme/nightly', attempt: '2027-01-02T12:57:09.585537Z', package: broken, series: noble,
  stage: page, subscription: nightly, trigger: BuildFailed, version: '1.0'}
status:
  action: job
  deadline: '2027-01-02T13:57:09.754742Z'
  job: {name: page-broken-1-0-noble-amd64-31af4d78a632, uid: 0d9b82be-70a1-4cc9-bc5f-43d9d8a7f038}
  members:
  - {package: broken, series: noble, version: '1.0'}
  message: The Job was started.
  phase: Running
  queuedAt: '2027-01-02T12:57:09.676999Z'
  reason: JobStarted
  result: job/page-broken-1-0-noble-amd64-31af4d78a632
  startedAt: '2027-01-02T12:57:09.754786Z'
  triggeredAt: '2027-01-02T12:57:09.585537Z'
---
apiVersion: ppaflow.dev/v1alpha1
kind: StageRun
metadata:
  creationTimestamp: '2027-01-02T12:57:09Z'
  generation: 2
  labels: {ppaflow.dev/package: late, ppaflow.dev/stage: refused, ppaflow.dev/subscription: nightly}
  name: refused-late-3-resolute-c8a138dbe24b
  namespace: default
  resourceVersion: '255'
  uid: 26626256-fb00-4826-be11-04b45ab09237
spec: {archive: 'ppa:acme/nightly', package: late, series: resolute, stage: refused, subscription: nightly, trigger: UploadRejected,
  upload: '38000004', version: '3'}
status:
  action: job
  deadline: '2027-01-02T13:57:09.850522Z'
  job: {name: refused-late-3-resolute-c8a138dbe24b, uid: b5263692-fe01-4221-a50f-cd8afed3b8cb}
  members: []
  message: The Job was started.
  phase: Running
  queuedAt: '2027-01-02T12:57:09.831393Z'
  reason: JobStarted
  result: job/refused-late-3-resolute-c8a138dbe24b
  startedAt: '2027-01-02T12:57:09.850542Z'
  triggeredAt: '2027-01-02T12:57:09.678780Z'
---
apiVersion: ppaflow.dev/v1alpha1
kind: StageRun
metadata:
  creationTimestamp: '2027-01-02T12:57:09Z'
  generation: 3
  labels: {ppaflow.dev/package: libhello_8fd50bbbea29, ppaflow.dev/stage: ship, ppaflow.dev/subscription: nightly}
  name: ship-libhello-1-2-0-rc1-1-1bbd0b9bfa81
  namespace: default
  resourceVersion: '245'
  uid: 6f639efd-3489-4045-95bb-66929ee60b4c
spec: {archive: 'ppa:acme/nightly', package: libhello++, stage: ship, subscription: nightly, trigger: Published, version: '1:2.0~rc1-1'}
status:
  action: job
  members:
  - {package: libhello++, series: noble, version: '1:2.0~rc1-1~noble1'}
  message: 'Approve it with: ppaflow approve ship-libhello-1-2-0-rc1-1-1bbd0b9bfa81 -n default'
  pendingSince: '2027-01-02T12:57:09.429662Z'
  phase: Waiting
  queuedAt: '2027-01-02T12:57:09.105495Z'
  reason: AwaitingApproval
  triggeredAt: '2027-01-02T12:57:08.812008Z'
---
apiVersion: ppaflow.dev/v1alpha1
kind: StageRun
metadata:
  creationTimestamp: '2027-01-02T12:57:09Z'
  generation: 3
  labels: {ppaflow.dev/done: 'true', ppaflow.dev/package: libhello_8fd50bbbea29, ppaflow.dev/stage: smoke, ppaflow.dev/subscription: nightly}
  name: smoke-libhello-1-2-0-rc1-1-nobl-noble-97ff31b71448
  namespace: default
  resourceVersion: '241'
  uid: d96e2d74-34a5-4e00-922e-f0b1f8e8e909
spec: {archive: 'ppa:acme/nightly', package: libhello++, series: noble, stage: smoke, subscription: nightly, trigger: Published,
  version: '1:2.0~rc1-1~noble1'}
status:
  action: job
  deadline: '2027-01-02T13:57:09.157043Z'
  finishedAt: '2027-01-02T12:57:09.355749Z'
  job: {name: smoke-libhello-1-2-0-rc1-1-nobl-noble-97ff31b71448, uid: f88b5b38-caf1-463e-9d83-79967b3d71fb}
  members:
  - {package: libhello++, series: noble, version: '1:2.0~rc1-1~noble1'}
  message: The Job succeeded.
  phase: Succeeded
  queuedAt: '2027-01-02T12:57:09.105495Z'
  reason: JobComplete
  result: job/smoke-libhello-1-2-0-rc1-1-nobl-noble-97ff31b71448
  startedAt: '2027-01-02T12:57:09.157058Z'
  triggeredAt: '2027-01-02T12:57:08.812008Z'
---
apiVersion: ppaflow.dev/v1alpha1
kind: PackageUploadEvent
metadata:
  creationTimestamp: '2027-01-02T12:57:08Z'
  generation: 2
  labels: {ppaflow.dev/done: 'true', ppaflow.dev/subscription: nightly}
  name: '1798894618495318'
  namespace: default
  resourceVersion: '227'
  uid: 0c795729-858a-4b67-99f1-8c5c083eded4
spec: {action: status-changed, archive: /~acme/+archive/ubuntu/nightly, bodyDigest: 'sha256:d29c7a272f87489ea7c329a150d221c991a19945ec568910e02fc92b3d8e32ac',
  deliveryID: '1798894618495318', event: source, eventType: 'archive:source-package-upload:0.1', packageName: libhello++,
  packageUpload: /ubuntu/noble/+upload/38000001, packageVersion: '1:2.0~rc1-1~noble1', receivedAt: '2027-01-02T12:57:08.592520Z',
  schemaVersion: '0.1', status: ACCEPTED, subscription: nightly}
status: {message: Launchpad shows Pending., observed: Pending, package: libhello++, phase: Processed, reason: Confirmed, release: libhello-1-2-0-rc1-1-noble1-noble-5744ba858e9d,
  series: noble, version: '1:2.0~rc1-1~noble1'}
---
apiVersion: ppaflow.dev/v1alpha1
kind: PackageUploadEvent
metadata:
  creationTimestamp: '2027-01-02T12:57:08Z'
  generation: 2
  labels: {ppaflow.dev/done: 'true', ppaflow.dev/subscription: nightly}
  name: '1798894618495319'
  namespace: default
  resourceVersion: '228'
  uid: 5eb821fc-5301-41cc-a6ee-c0ca03bdfe06
spec: {action: status-changed, archive: /~acme/+archive/ubuntu/nightly, bodyDigest: 'sha256:3d57fc6b7fd2bb3e905357ec86dae9da4734b66de4e779bed1d2dd3c284438f2',
  deliveryID: '1798894618495319', event: binary, eventType: 'archive:binary-package-upload:0.1', packageName: libhello++,
  packageUpload: /ubuntu/noble/+upload/38000002, receivedAt: '2027-01-02T12:57:08.610730Z', schemaVersion: '0.1', status: ACCEPTED,
  subscription: nightly}
status: {architecture: amd64, message: Launchpad shows Accepted., observed: Accepted, package: libhello++, phase: Processed,
  reason: Confirmed, release: libhello-1-2-0-rc1-1-noble1-noble-5744ba858e9d, series: noble, version: '1:2.0~rc1-1~noble1'}
---
apiVersion: ppaflow.dev/v1alpha1
kind: PackageUploadEvent
metadata:
  creationTimestamp: '2027-01-02T12:57:08Z'
  generation: 2
  labels: {ppaflow.dev/done: 'true', ppaflow.dev/subscription: nightly}
  name: '1798894618495320'
  namespace: default
  resourceVersion: '226'
  uid: 4ada89c3-21ac-405f-818c-7ffcbbb2cbd4
spec: {action: status-changed, archive: /~acme/+archive/ubuntu/nightly, bodyDigest: 'sha256:144b677c7ab818c3715cd63f1d402126bf84972136c86b68adb1815d10bef33c',
  build: /~acme/+archive/ubuntu/nightly/+build/31000001, buildlog: 'http://127.0.0.1:23981/~acme/+archive/ubuntu/nightly/+build/31000001/+files/buildlog_ubuntu-noble-amd64.libhello%2B%2B_1%3A2.0~rc1-1~noble1_BUILDING.txt.gz',
  deliveryID: '1798894618495320', event: build, eventType: 'archive:binary-build:0.1', packageName: libhello++, receivedAt: '2027-01-02T12:57:08.664148Z',
  schemaVersion: '0.1', status: FULLYBUILT, subscription: nightly}
status: {architecture: amd64, message: Launchpad shows Successfully built., observed: Successfully built, package: libhello++,
  phase: Processed, reason: Confirmed, release: libhello-1-2-0-rc1-1-noble1-noble-5744ba858e9d, series: noble, version: '1:2.0~rc1-1~noble1'}
---
apiVersion: ppaflow.dev/v1alpha1
kind: PackageUploadEvent
metadata:
  creationTimestamp: '2027-01-02T12:57:09Z'
  generation: 2
  labels: {ppaflow.dev/done: 'true', ppaflow.dev/subscription: nightly}
  name: '1798894618495321'
  namespace: default
  resourceVersion: '259'
  uid: 77ced6f2-2175-4f94-bb77-b32f3b8431b2
spec: {action: status-changed, archive: /~acme/+archive/ubuntu/nightly, bodyDigest: 'sha256:766ac9884f468a296ba3fcf408f2aad336a4c5ca04251817e4053cc4e9393649',
  deliveryID: '1798894618495321', event: source, eventType: 'archive:source-package-upload:0.1', packageName: broken, packageUpload: /ubuntu/noble/+upload/38000003,
  packageVersion: '1.0', receivedAt: '2027-01-02T12:57:09.596134Z', schemaVersion: '0.1', status: ACCEPTED, subscription: nightly}
status:
  message: Launchpad shows Pending.
  observed: Pending
  package: broken
  phase: Processed
  reason: Confirmed
  release: broken-1-0-noble-84ac10859ecb
  runs: [page-broken-1-0-noble-amd64-31af4d78a632]
  series: noble
  version: '1.0'
---
apiVersion: ppaflow.dev/v1alpha1
kind: PackageUploadEvent
metadata:
  creationTimestamp: '2027-01-02T12:57:09Z'
  generation: 2
  labels: {ppaflow.dev/done: 'true', ppaflow.dev/subscription: nightly}
  name: '1798894618495322'
  namespace: default
  resourceVersion: '258'
  uid: abe96f3c-d9f7-4b20-b66c-4944ebe693c5
spec: {action: status-changed, archive: /~acme/+archive/ubuntu/nightly, bodyDigest: 'sha256:ec83c36c8761ff28ec8cbf263b28381e07e68f06b05fac177abd1897c484aed1',
  build: /~acme/+archive/ubuntu/nightly/+build/31000002, buildlog: 'http://127.0.0.1:23981/~acme/+archive/ubuntu/nightly/+build/31000002/+files/buildlog_ubuntu-noble-amd64.broken_1.0_BUILDING.txt.gz',
  deliveryID: '1798894618495322', event: build, eventType: 'archive:binary-build:0.1', packageName: broken, receivedAt: '2027-01-02T12:57:09.636739Z',
  schemaVersion: '0.1', status: FAILEDTOBUILD, subscription: nightly}
status:
  architecture: amd64
  message: Launchpad shows Failed to build.
  observed: Failed to build
  package: broken
  phase: Processed
  reason: Confirmed
  release: broken-1-0-noble-84ac10859ecb
  runs: [page-broken-1-0-noble-amd64-31af4d78a632]
  series: noble
  version: '1.0'
---
apiVersion: ppaflow.dev/v1alpha1
kind: PackageUploadEvent
metadata:
  creationTimestamp: '2027-01-02T12:57:09Z'
  generation: 2
  labels: {ppaflow.dev/done: 'true', ppaflow.dev/subscription: nightly}
  name: '1798894618495323'
  namespace: default
  resourceVersion: '260'
  uid: 230c80f6-f878-44b0-b6bd-1db17c4d5872
spec: {action: status-changed, archive: /~acme/+archive/ubuntu/nightly, bodyDigest: 'sha256:f41732d43e953669bbdd1045acfcdeed47cf248840916b3eb59fd9d8256538d0',
  deliveryID: '1798894618495323', event: source, eventType: 'archive:source-package-upload:0.1', packageName: late, packageUpload: /ubuntu/resolute/+upload/38000004,
  packageVersion: '3', receivedAt: '2027-01-02T12:57:09.678780Z', schemaVersion: '0.1', status: REJECTED, subscription: nightly}
status:
  message: Launchpad's API cannot show this, so it rests on the signature.
  package: late
  phase: Processed
  reason: UploadRejected
  runs: [refused-late-3-resolute-c8a138dbe24b]
  series: resolute
  version: '3'
