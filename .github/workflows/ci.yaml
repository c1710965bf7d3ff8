name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        # The upgrade test runs an earlier commit.
        with: {persist-credentials: false, fetch-depth: 0}
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends dose-distcheck
      - run: make lint test

  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: helm/kind-action@v1
        with: {install_only: true}
      - run: make e2e

  # Set the variables IMAGE (registry/name) and REGISTRY_USER, and the secret REGISTRY_TOKEN.
  release:
    if: github.ref_type == 'tag' && vars.IMAGE != ''
    needs: [test, kind]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Check that the tag is the version that the chart installs
        run: |
          grep --fixed-strings --line-regexp "appVersion: \"${GITHUB_REF_NAME#v}\"" charts/ppaflow/Chart.yaml
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Build and push the image
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: |
          docker login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<< "$REGISTRY_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --push --tag "$IMAGE:${GITHUB_REF_NAME#v}" .
