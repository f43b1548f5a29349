SELECT (SELECT (count(), sum(sipHash64(toString((
    format_version, event_date, toUInt32(check_start_time), run_id, pr_number, old_sha, new_sha,
    arch, workflow_name, report_url, instance_type, instance_id, test, wall_clock_sec,
    total_client_sec, queries, longest_query_sec, avg_query_sec, shortest_query_sec, runs,
    status, exit_status, message, job, old_version, new_version, old_settings, new_settings,
    kernel, os, cpu, cores, memory_bytes, image
))))) FROM test_times WHERE run_id = '94e29903c117df7e'),
(SELECT (count(), sum(sipHash64(toString((
    format_version, event_date, toUInt32(check_start_time), run_id, pr_number, old_sha, new_sha,
    arch, workflow_name, report_url, instance_type, instance_id, test, query_index,
    query_display_name, query_name, query_values, query_hash, verdict, method, censored, metric,
    old_value, new_value, diff, stat_threshold
))))) FROM query_metrics WHERE run_id = '94e29903c117df7e'),
(SELECT (count(), sum(sipHash64(toString((
    format_version, event_date, toUInt32(check_start_time), run_id, pr_number, old_sha, new_sha,
    arch, workflow_name, report_url, instance_type, instance_id, test, query_index,
    query_display_name, side, sample, sample_kind, censored, query_id, metric_name, metric_value
))))) FROM raw_runs WHERE run_id = '94e29903c117df7e')
