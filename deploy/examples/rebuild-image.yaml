# Rebuild a container image whenever somebody else's PPA publishes a new version.
# It needs no webhook and no Launchpad account.
#
#   kubectl create secret docker-registry registry --docker-server=registry.example.org \
#     --docker-username=... --docker-password=...
#
# The Job asks a BuildKit daemon to build a Dockerfile that has `ARG PACKAGE_VERSION`, adds the PPA, and runs
# `apt-get install python3.13="$PACKAGE_VERSION"`.
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata:
  name: python-image
spec:
  archive: ppa:deadsnakes/ppa
  mode: Shadow # Records what would run. Change it to Live when `kubectl get stageruns` looks right.
  sweepInterval: 10m
  match:
    packages: [python3.13]
    series: [noble]
    architectures: [amd64] # The image does not wait for other architectures.
  stages:
    # Published means that the PPA's apt index lists the version, so the build can install it.
    - name: image
      when: Published
      order: Latest # An older version never takes the tag `latest` from a newer one.
      job:
        spec:
          backoffLimit: 1
          activeDeadlineSeconds: 3600
          template:
            spec:
              containers:
                - name: build
                  image: moby/buildkit:v0.24.0
                  command: [buildctl]
                  # Kubernetes expands $(NAME). PPAFLOW_VERSION_TAG is the version, made legal as an image tag.
                  args:
                    - build
                    - --frontend=dockerfile.v0
                    - --opt=context=https://git.example.org/acme/python-image.git
                    - --opt=build-arg:PACKAGE_VERSION=$(PPAFLOW_VERSION)
                    - --output=type=image,"name=$(IMAGE):$(PPAFLOW_VERSION_TAG),$(IMAGE):latest",push=true
                  env:
                    - {name: IMAGE, value: registry.example.org/acme/python}
                    - {name: BUILDKIT_HOST, value: "tcp://buildkitd:1234"}
                    - {name: DOCKER_CONFIG, value: /registry}
                  volumeMounts:
                    - {name: registry, mountPath: /registry, readOnly: true}
              volumes:
                - name: registry
                  secret:
                    secretName: registry
                    items: [{key: .dockerconfigjson, path: config.json}]
