name: submission
# This runs a stranger's code, so it has no secrets and its token can only read.
on:
  pull_request:
    paths: ["benchmarks/results/submissions/**"]
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      - run: for name in madison junkyard pad-s; do armorbench data fetch "$name"; done
      - run: git diff -z --name-only --diff-filter=d HEAD^ HEAD -- benchmarks/results/submissions | bash .ci/verify
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: recomputed
          path: |
            recomputed/*/results.*
            recomputed/*/patches
