CREATE TABLE test_times (
    `format_version` UInt16, `event_date` Date, `check_start_time` DateTime, `run_id` String,
    `pr_number` UInt32, `old_sha` String, `new_sha` String, `arch` String, `workflow_name` String,
    `report_url` String, `instance_type` String, `instance_id` String, `test` String,
    `wall_clock_sec` Float64, `total_client_sec` Float64, `queries` UInt32,
    `longest_query_sec` Nullable(Float64), `avg_query_sec` Nullable(Float64),
    `shortest_query_sec` Nullable(Float64), `runs` UInt32, `status` String,
    `exit_status` Nullable(Int32), `message` String, `job` String, `old_version` String,
    `new_version` String, `old_settings` String, `new_settings` String, `kernel` String,
    `os` String, `cpu` String, `cores` UInt32, `memory_bytes` UInt64, `image` String
) ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMM(event_date)
ORDER BY (test, run_id);
INSERT INTO test_times VALUES
(1,'2026-03-01',1772326800,'night1',0,'','','x86_64','nightly','','','','calibration',0,0,1,0,0,0,0,'green',NULL,'','','26.5','26.7','','','','','Fast',0,0,''),
(1,'2026-03-01',1772326800,'night1',0,'','','x86_64','nightly','','','','joins',0,0,1,0,0,0,0,'green',NULL,'','','26.5','26.7','','','','','Fast',0,0,''),
(1,'2026-03-02',1772413200,'night2',0,'','','x86_64','nightly','','','','calibration',0,0,1,0,0,0,0,'green',NULL,'','','26.5','26.7','','','','','Fast',0,0,''),
(1,'2026-03-02',1772413200,'night2',0,'','','x86_64','nightly','','','','joins',0,0,1,0,0,0,0,'green',NULL,'','','26.5','26.7','','','','','Fast',0,0,'');
CREATE TABLE raw_runs (
    `format_version` UInt16, `event_date` Date, `check_start_time` DateTime, `run_id` String,
    `pr_number` UInt32, `old_sha` String, `new_sha` String, `arch` String, `workflow_name` String,
    `report_url` String, `instance_type` String, `instance_id` String, `test` String,
    `query_index` UInt32, `query_display_name` String, `side` String, `sample` UInt32,
    `sample_kind` String, `censored` UInt8, `query_id` String, `metric_name` String,
    `metric_value` Float64
) ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMM(event_date)
ORDER BY (test, run_id, query_index, side, `sample`, metric_name);
INSERT INTO raw_runs VALUES
(1,'2026-03-01',1772326800,'night1',0,'','','x86_64','nightly','','','','calibration',0,'SELECT 0','reference',0,'alone',0,'','client_time',0.5),
(1,'2026-03-01',1772326800,'night1',0,'','','x86_64','nightly','','','','calibration',0,'SELECT 0','tested',0,'alone',0,'','client_time',0.5),
(1,'2026-03-01',1772326800,'night1',0,'','','x86_64','nightly','','','','joins',0,'SELECT 1','reference',0,'alone',0,'','client_time',0.1),
(1,'2026-03-01',1772326800,'night1',0,'','','x86_64','nightly','','','','joins',0,'SELECT 1','tested',0,'alone',0,'','client_time',0.1),
(1,'2026-03-02',1772413200,'night2',0,'','','x86_64','nightly','','','','calibration',0,'SELECT 0','reference',0,'alone',0,'','client_time',0.5),
(1,'2026-03-02',1772413200,'night2',0,'','','x86_64','nightly','','','','calibration',0,'SELECT 0','tested',0,'alone',0,'','client_time',0.5),
(1,'2026-03-02',1772413200,'night2',0,'','','x86_64','nightly','','','','joins',0,'SELECT 1','reference',0,'alone',0,'','client_time',0.1),
(1,'2026-03-02',1772413200,'night2',0,'','','x86_64','nightly','','','','joins',0,'SELECT 1','tested',0,'alone',0,'','client_time',0.1);
CREATE TABLE query_metrics (
    `format_version` UInt16, `event_date` Date, `check_start_time` DateTime, `run_id` String,
    `pr_number` UInt32, `old_sha` String, `new_sha` String, `arch` String, `workflow_name` String,
    `report_url` String, `instance_type` String, `instance_id` String, `test` String,
    `query_index` UInt32, `query_display_name` String, `query_name` String, `query_values` String,
    `query_hash` String, `verdict` String, `method` String, `censored` UInt8, `metric` String,
    `old_value` Nullable(Float64), `new_value` Nullable(Float64), `diff` Nullable(Float64),
    `stat_threshold` Nullable(Float64)
) ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMM(event_date)
ORDER BY (test, run_id, query_index, metric);
INSERT INTO query_metrics VALUES
(1,'2026-03-01',1772326800,'night1',0,'','','x86_64','nightly','','','','calibration',0,'SELECT 0','','','3adec4a4a21edef1','same','paired',0,'client_time',0.5,0.5,0,NULL),
(1,'2026-03-01',1772326800,'night1',0,'','','x86_64','nightly','','','','joins',0,'SELECT 1','scan','','e004ebd5b5532a4b','same','paired',0,'client_time',0.1,0.1,0,NULL),
(1,'2026-03-02',1772413200,'night2',0,'','','x86_64','nightly','','','','calibration',0,'SELECT 0','','','3adec4a4a21edef1','same','paired',0,'client_time',0.5,0.5,0,NULL),
(1,'2026-03-02',1772413200,'night2',0,'','','x86_64','nightly','','','','joins',0,'SELECT 1','scan','','e004ebd5b5532a4b','same','paired',0,'client_time',0.1,0.1,0,NULL);
