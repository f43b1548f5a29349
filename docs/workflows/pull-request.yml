# Copy to .github/workflows/. It expects a test crate named perf-tests, and the repository variable
# CHPERF_GIT: the URL that chperf is installed from.
name: Performance

on: pull_request

permissions:
  contents: read

concurrency:
  group: performance-${{ github.ref }}
  cancel-in-progress: true

jobs:
  measure:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        batch: [1, 2, 3, 4]
    env:
      PERF_BATCH: ${{ matrix.batch }}/${{ strategy.job-total }}
      PERF_PR_NUMBER: ${{ github.event.pull_request.number }}
      PERF_REFERENCE: embedded:26.5
      PERF_TESTED: embedded:26.7
      PERF_OUT: ${{ github.workspace }}/perf-report
    steps:
      - uses: actions/checkout@v5
      - uses: actions/cache@v5
        with:
          path: ~/.cache/chperf
          key: chperf-engines-${{ runner.os }}-${{ runner.arch }}-${{ env.PERF_REFERENCE }}-${{ env.PERF_TESTED }}
      - run: cargo test --locked -p perf-tests --lib
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: perf-job-${{ matrix.batch }}
          path: perf-report
          if-no-files-found: error
          overwrite: true

  report:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - name: Install chperf
        env:
          CHPERF_GIT: ${{ vars.CHPERF_GIT }}
        run: cargo install --git "$CHPERF_GIT" perf-cli --locked --debug
      - uses: actions/download-artifact@v6
        with:
          pattern: perf-job-*
          path: jobs
      - name: Merge the batches
        run: find jobs -name report.json -print0 | xargs -0 chperf report --out perf-report
      - name: Write the summary
        if: ${{ !cancelled() }}
        env:
          MEASURED: ${{ needs.measure.result }}
        run: |
          # A batch that died before it wrote a report is missing from the merged one.
          echo "Batches: **$MEASURED**" >> "$GITHUB_STEP_SUMMARY"
          cat perf-report/report.md >> "$GITHUB_STEP_SUMMARY"
          test "$MEASURED" = success
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: perf-report
          path: perf-report
          overwrite: true
