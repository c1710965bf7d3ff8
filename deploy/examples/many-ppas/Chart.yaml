# One pipeline for thirty PPAs. pipeline.yaml is the pipeline, and values.yaml lists the projects.
#
# Keep this folder in Git, and point a Flux HelmRelease or an Argo CD Application at it. Or run this from CI:
#
#   helm upgrade --install pipelines . --namespace release
#
# A new line in values.yaml follows a new PPA, and a removed line deletes its subscription. An edit of pipeline.yaml
# reaches them all. Neither runs anything for past uploads.
apiVersion: v2
name: pipelines
description: One ppaflow pipeline for many PPAs
version: 1.0.0
