perf_runtime::criterion_main!(perf_tests);
