# Copy to .github/workflows/. It expects a test crate named perf-tests, and two secrets:
# PERF_HISTORY, the URL of the ClickHouse server that keeps history, and PERF_HISTORY_PASSWORD.
name: Nightly performance

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  measure:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { batch: 1/4, job: "" }
          - { batch: 2/4, job: "" }
          - { batch: 3/4, job: "" }
          - { batch: 4/4, job: "" }
          # And a line for each job that [placement] in perf.toml names:
          # - { batch: "", job: tpch }
    env:
      PERF_NIGHTLY: "1"
      PERF_BATCH: ${{ matrix.batch }}
      PERF_JOB: ${{ matrix.job }}
      PERF_REFERENCE: embedded:26.5
      PERF_TESTED: embedded:26.7
      PERF_OUT: ${{ github.workspace }}/perf-report
    steps:
      - uses: actions/checkout@v5
      - uses: actions/cache@v5
        with:
          path: ~/.cache/chperf
          key: chperf-engines-${{ runner.os }}-${{ runner.arch }}-${{ env.PERF_REFERENCE }}-${{ env.PERF_TESTED }}
      - name: Install SeaweedFS, for tests that require S3
        id: weed
        uses: mamba-org/setup-micromamba@v3
        with:
          environment-name: weed
          create-args: --override-channels --channel conda-forge seaweedfs
          init-shell: none
          generate-run-shell: false
      - run: cargo test --locked -p perf-tests --lib --no-run
      - name: Measure, and upload to history
        env:
          PERF_WEED: ${{ steps.weed.outputs.environment-path }}/bin/weed
          PERF_HISTORY: ${{ secrets.PERF_HISTORY }}
          PERF_HISTORY_PASSWORD: ${{ secrets.PERF_HISTORY_PASSWORD }}
        run: |
          : "${PERF_HISTORY:?set the secret PERF_HISTORY}"
          cargo test --locked -p perf-tests --lib
      - name: Write the summary
        if: ${{ !cancelled() }}
        run: cat perf-report/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ always() }}
        with:
          name: perf-job-${{ strategy.job-index }}
          path: perf-report
          if-no-files-found: error
          overwrite: true
