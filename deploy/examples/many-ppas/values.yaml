# Each project, with the fields of its spec that differ from pipeline.yaml. A list replaces the one there.
projects:
  agent: {}
  api: {}
  auth: {}
  backup: {}
  billing: {}
  cache: {}
  cli: {mode: Live}
  console: {}
  daemon: {}
  dashboard: {}
  dns: {}
  docs: {}
  editor: {}
  exporter: {}
  firmware: {match: {architectures: [arm64]}}
  gateway: {}
  importer: {}
  indexer: {}
  installer: {}
  logger: {}
  mailer: {}
  metrics: {}
  monitor: {}
  proxy: {}
  queue: {}
  scheduler: {}
  sdk: {}
  search: {maxConcurrentJobs: 6}
  storage: {}
  sync: {}
