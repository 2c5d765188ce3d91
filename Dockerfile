# Debian keeps one version of each package, so a pinned one would soon be gone.
# hadolint global ignore=DL3008
FROM python:3.11-slim-trixie AS build

# hnswlib is compiled as it is installed.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY proofloom proofloom
RUN python -m venv /opt/proofloom \
    && /opt/proofloom/bin/pip install --no-cache-dir --constraint constraints.txt '.[cluster,kubernetes]'


FROM python:3.11-slim-trixie

# A Lake project gets its toolchain through elan, and Mathlib its built files through curl.
# torch.compile builds its GPU kernels' launchers with gcc.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl elan gcc git libc6-dev \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 proofloom
COPY --from=build /opt/proofloom /opt/proofloom
ENV PATH=/opt/proofloom/bin:$PATH \
    HOME=/home/proofloom \
    PROOFLOOM_HOME=/home/proofloom/home
USER 1000:1000
WORKDIR /home/proofloom

# `doctor` installs Lean, builds the worker and tests it.
# The empty directories are made here so that volumes mounted on them belong to this user.
RUN proofloom doctor \
    && rm -rf .cache/rattler "$PROOFLOOM_HOME" \
    && mkdir -p .cache/huggingface "$PROOFLOOM_HOME"

EXPOSE 3000
CMD ["proofloom", "--help"]
