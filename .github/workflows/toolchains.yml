name: Lean toolchains

on:
  push:
    branches: [main]
    paths: &worker-paths
      - proofloom/lean_env/**
      - .github/workflows/toolchains.yml
  pull_request:
    paths: *worker-paths
  schedule:
    # Weekly, so that a new Lean release is tested without a commit.
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    # An explicit `bash` enables `pipefail`.
    shell: bash

jobs:
  list-versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      versions: ${{ steps.list.outputs.versions }}
    steps:
      - id: list
        name: List the stable releases from 4.22.0
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          versions=$(
            gh release list --repo leanprover/lean4 --exclude-drafts --limit 1000 --json tagName |
              jq --compact-output '[.[].tagName | select(test("^v[0-9]+[.][0-9]+[.][0-9]+$"))
                | select((.[1:] | split(".") | map(tonumber)) >= [4, 22, 0])]'
          )
          echo "versions=$versions" >> "$GITHUB_OUTPUT"

  test-worker:
    name: Lean ${{ matrix.version }}
    needs: list-versions
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        version: ${{ fromJSON(needs.list-versions.outputs.versions) }}
    env:
      LEAN_VERSION: ${{ matrix.version }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Install Proofloom
        run: pip install --constraint constraints.txt .
      - name: Install elan
        run: |
          curl --fail --silent --show-error --location https://elan.lean-lang.org/elan-init.sh |
            sh -s -- -y --default-toolchain none
      - name: Build and self-test the worker, then verify and repair a proof
        working-directory: ${{ runner.temp }}
        run: |
          echo "leanprover/lean4:$LEAN_VERSION" > lean-toolchain
          statement='theorem probe (a b : Nat) : a ≤ b + a := by'
          echo "$statement rfl" > Broken.lean
          echo "$statement omega" > Proved.lean
          # The first command that uses a toolchain builds the worker and runs its self-test.
          proofloom verify Broken.lean Proved.lean 2>&1 | tee verify.log
          proofloom fix Broken.lean --write
          "$HOME/.elan/bin/lean" Broken.lean
          sed --quiet 's/.*\(optional part .* is omitted\).*/::warning::\1/p' verify.log
