//! Pacing, counting and output.

use super::*;

#[tokio::test(start_paused = true)]
async fn ten_workers_at_100_ms_a_call_do_100_operations_a_second() {
    let output = run(&format!("{READS} threadcount=10 wait=100 operationcount=200")).await;
    let expected = "\
        [OVERALL], RunTime(ms), 2000\n\
        [OVERALL], Throughput(ops/sec), 100.000\n\
        [READ], Operations, 200\n\
        [READ], AverageLatency(us), 100000.000\n\
        [READ], MinLatency(us), 100000\n\
        [READ], MaxLatency(us), 100000\n\
        [READ], 50thPercentileLatency(us), 100000\n\
        [READ], 95thPercentileLatency(us), 100000\n\
        [READ], 99thPercentileLatency(us), 100000\n\
        [READ], Return=OK, 200\n";
    assert_eq!(output.text, expected);
}

#[tokio::test(start_paused = true)]
async fn a_stall_shows_from_the_scheduled_start_and_drops_nothing() {
    let stall = format!("{READS} target=100 operationcount=1000 stall=2000 stall.at=100");
    let both = run(&format!("{stall} measurement.interval=both")).await;
    assert_eq!(both.get("[READ], 99thPercentileLatency(us)"), 1000.0);
    let intended = both.get("[Intended-READ], 99thPercentileLatency(us)");
    assert!((1.9e6..1.93e6).contains(&intended), "{intended}");
    assert_eq!(both.get("[READ], Return=OK"), 1000.0);
    assert_eq!(both.get("[OVERALL], RunTime(ms)"), 9991.0);
    assert_eq!(both.summary.missed_target, None);

    let only = run(&format!("{stall} measurement.interval=intended")).await;
    assert_eq!(only.get("[READ], 99thPercentileLatency(us)"), intended);
}

#[tokio::test(start_paused = true)]
async fn a_missed_target_is_in_the_output() {
    for end in ["operationcount=1000", "maxexecutiontime=2"] {
        let output = run(&format!("target=1000 wait=2 {end}")).await;
        assert_eq!(output.get("[OVERALL], Throughput(ops/sec)"), 500.0);
        assert_eq!(output.get("[OVERALL], TargetMissed(ops/sec)"), 1000.0);
    }
}

#[tokio::test(start_paused = true)]
async fn the_time_limit_cuts_a_wait_for_the_schedule_short() {
    let output = run("target=0.1 threadcount=3 maxexecutiontime=15").await;
    assert_eq!(output.summary.elapsed, Duration::from_secs(15));
    assert_eq!((output.summary.measurements.operations, output.summary.missed_target), (2, None));
}

#[tokio::test(start_paused = true)]
async fn no_key_is_read_while_an_insert_before_it_is_held() {
    let mix =
        "readproportion=0.5 updateproportion=0 insertproportion=0.5 requestdistribution=latest";
    let mut held_inserts = 0;
    for at in 1..10 {
        RECORDS.take();
        let output =
            run(&format!("{mix} threadcount=8 operationcount=200 stall=500 stall.at={at}")).await;
        assert_eq!(output.summary.measurements.failures(), [""; 0]);
        held_inserts += usize::from(output.get("[INSERT], MaxLatency(us)") == 500_000.0);
    }
    assert!(held_inserts > 0);
}

#[tokio::test(start_paused = true)]
async fn two_loaders_share_the_keys_and_batch_them() {
    for start in [0, 5] {
        load(&format!(
            "recordcount=10 insertstart={start} insertcount=5 threadcount=2 batchsize=2"
        ))
        .await;
    }
    assert_eq!(RECORDS.take().len(), 10);
    assert_eq!(CALLS.take()[..3], ["insert 2", "insert 2", "insert 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_batch_counts_all_its_records_and_is_retried_if_asked() {
    let stopped = load("refuse=1 batchsize=5").await;
    assert_eq!(stopped.measurements.failures(), ["INSERT: 5 of 5 failed; the first: refused"]);
    assert!(RECORDS.take().is_empty());

    CALLS.take();
    let retried = load("refuse=2 core_workload_insertion_retry_limit=2").await;
    assert_eq!(retried.elapsed, Duration::from_millis(6003));
    assert_eq!(retried.measurements.failures(), ["INSERT: 40 of 60 failed; the first: refused"]);
    assert_eq!(RECORDS.take().len(), 20);
}

#[tokio::test(start_paused = true)]
async fn failed_calls_are_counted_under_the_call_and_timed_apart() {
    let all = "recordcount=30 requestdistribution=sequential operationcount=30 refuse=3";
    let output = run(&format!("{READS} {all}")).await;
    let labels = ["Operations", "Return=OK", "Return=NOT_FOUND", "Return=ERROR"];
    assert_eq!(
        labels.map(|label| output.get(&format!("[READ], {label}"))),
        [17.0, 17.0, 10.0, 3.0]
    );
    assert_eq!(output.get("[READ-FAILED], Operations"), 13.0);
    assert_eq!(output.summary.measurements.failures().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn values_that_dataintegrity_did_not_write_fail_its_check() {
    let output = run(&format!("{READS} dataintegrity=true operationcount=5")).await;
    assert_eq!((output.get("[READ], Return=OK"), output.get("[VERIFY], Return=ERROR")), (5.0, 5.0));
}

#[tokio::test(start_paused = true)]
async fn proportions_are_weights_and_a_read_modify_write_is_also_its_two_calls() {
    let mix = "readproportion=0 updateproportion=0 readmodifywriteproportion=3 scanproportion=1";
    let fields = "readallfields=false writeallfields=true minscanlength=7 maxscanlength=7";
    let output = run(&format!("{mix} {fields} operationcount=1000")).await;
    let count = output.get("[READ-MODIFY-WRITE], Return=OK");
    assert!((700.0..800.0).contains(&count), "{count}");
    assert_eq!([output.get("[READ], Operations"), output.get("[UPDATE], Operations")], [count; 2]);
    assert_eq!(output.get("[READ-MODIFY-WRITE], MinLatency(us)"), 2000.0);
    let is_expected = |call: &String| {
        call == "scan 7" || call.starts_with("update 2") || call.contains("Some([\"field")
    };
    assert!(CALLS.take().iter().all(is_expected));
}

#[tokio::test(start_paused = true)]
async fn a_seed_gives_the_same_operations_however_fast_the_side() {
    let calls = async |properties| {
        run(&format!("threadcount=4 operationcount=100 updateproportion=1 {properties}")).await;
        CALLS.take().into_iter().sorted().collect_vec()
    };
    let first = calls("seed=7").await;
    assert_eq!(first, calls("seed=7 stall=50 stall.at=3").await);
    assert_ne!(first, calls("seed=8").await);
}

#[tokio::test(start_paused = true)]
async fn each_measurement_type_adds_its_lines() {
    let of =
        async |kind| run(&format!("{READS} operationcount=4 stall=1500 stall.at=3 {kind}")).await;
    let histogram = of("measurementtype=histogram histogram.buckets=2").await;
    assert!(histogram.text.contains("[READ], 0, 0\n[READ], 1, 3\n[READ], >2, 1\n"));
    let series = of("measurementtype=timeseries").await;
    assert!(series.text.contains("[READ], 0, 1000.000\n[READ], 1000, 750500.000\n"));
    let raw = of("measurementtype=raw hdrhistogram.percentiles=1,99.9").await;
    let start = raw.summary.started.as_millisecond();
    assert_eq!(raw.get(&format!("[READ], {}", start + 1502)), 1_500_000.0);
    assert_eq!(raw.get("[READ], 1stPercentileLatency(us)"), 1000.0);
    assert_eq!(raw.get("[READ], 99.9PercentileLatency(us)"), 1_500_000.0);
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_keeps_what_was_measured_and_gives_up_on_a_call_that_hangs() {
    load("").await;
    let mut driver = driver(&format!(
        "{READS} threadcount=2 wait=300 stall=999999 stall.at=2 status.interval=1"
    ));
    let mut lines = Vec::new();
    let report = |status: internal::Status<'_>| {
        lines.push(status_line(&status, Default::default(), &[50.0]))
    };
    let interrupt = sleep(Duration::from_millis(1400));
    let summary = driver.run_watched(driver.transactions(), interrupt, report).await.unwrap();
    assert_eq!(
        (summary.interrupted, summary.abandoned, summary.measurements.operations),
        (true, 1, 5)
    );
    assert_eq!(
        lines[0],
        "1970-01-01 00:00:00:000 1 sec: 3 operations; 3.000 current ops/sec; \
         [READ: Count=3, Max=300000, Min=300000, Avg=300000.000, 50=300000]"
    );
}
