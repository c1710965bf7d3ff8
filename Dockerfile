# Any glibc base with Python 3.11 or later, its venv module, libstdc++ and CA certificates.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
# For a package mirror, or for a directory of wheels.
ARG PIP_INDEX_URL
ARG PIP_FIND_LINKS
ARG PIP_NO_INDEX
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src

# pip and the build backend get an environment of their own, which stays behind.
COPY requirements.txt requirements-dev.txt ./
RUN python3 -m venv /tools && python3 -m venv --without-pip /opt/ppaflow \
    && grep -oE '^[a-z0-9._-]+==[^ ]+' requirements-dev.txt > pins.txt \
    && /tools/bin/pip install --constraint pins.txt hatchling \
    && /tools/bin/pip --python /opt/ppaflow/bin/python install \
        --no-compile --require-hashes --only-binary :all: --requirement requirements.txt

COPY . .
# The second trim changes nothing, but fails if the first left something that cannot be imported.
RUN /tools/bin/hatchling build --target wheel \
    && /tools/bin/pip --python /opt/ppaflow/bin/python install --no-deps dist/*.whl \
    && /opt/ppaflow/bin/python -I docker/trim.py \
    && /opt/ppaflow/bin/python -I docker/trim.py

FROM ${BASE}
LABEL org.opencontainers.image.title="ppaflow" \
    org.opencontainers.image.description="Turns what happens in a Launchpad PPA into pipeline stages on Kubernetes"
COPY --from=build /opt/ppaflow /opt/ppaflow
ENV PATH=/opt/ppaflow/bin:/usr/local/bin:/usr/bin:/bin HOME=/tmp PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 8080 9090
ENTRYPOINT ["ppaflow"]
