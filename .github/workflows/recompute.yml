name: recompute
on:
  workflow_dispatch:
    inputs:
      suite:
        description: A suite from 'armorbench list'
        default: leaderboard
      defenses:
        description: Only these rows, separated by commas
        required: false
permissions:
  contents: read
jobs:
  recompute:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      - run: for name in madison junkyard pad-s; do armorbench data fetch "$name"; done
      - run: armorbench run --suite "$SUITE" ${DEFENSES:+--defense "$DEFENSES"} --out recomputed
        env:
          SUITE: ${{ inputs.suite }}
          DEFENSES: ${{ inputs.defenses }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: recomputed
          # Not the pictures: they show frames that may not be redistributed.
          path: |
            recomputed/results.*
            recomputed/patches
