//! Turns the options into what the runner takes.

use std::env;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::Options;
use crate::harness::messages::BadInput;
use crate::harness::project;
use crate::history::Location;
use crate::measure::{ClassicRule, FailurePolicy, Rules};
use crate::outcome::MeasureKind;
use crate::plan::{Role, Sides};
use crate::runner::{DiskCheck, Permissions, RunConfig, Safety, ServiceConfig};
use crate::side::{SideConfig, SideSpec};
use crate::source::text;

impl Options {
    /// Reads the files that the options name, and the passwords in the environment.
    pub fn run_config(&self) -> Result<RunConfig, BadInput> {
        let Options { sides, selection, measuring, lifecycle, servers, .. } = self;
        let (reference, tested) = (sides.reference.0.as_ref(), &sides.tested);
        let tested = reference.map_or(tested.clone(), |reference| tested.packaged_like(reference));
        let reference =
            reference.map(|spec| self.side(Role::Reference, &spec.packaged_like(&tested)));
        let init = self.init()?;
        Ok(RunConfig {
            reference: reference.transpose()?,
            tested: self.side(Role::Tested, &tested)?,
            rules: self.rules()?,
            permissions: Permissions {
                change_existing: servers.allow_change_existing,
                write_outside: servers.allow_write_outside,
                server_wide: servers.allow_server_wide,
                shell: servers.allow_shell,
            },
            init,
            dataset: sides.dataset,
            pr_number: lifecycle.pull_request(),
            queries_to_run: Some(selection.queries_to_run.clone()).filter(|list| !list.is_empty()),
            max_queries: selection.max_queries.filter(|most| *most > 0 && !selection.nightly),
            soft_max_queries: selection.soft_max_queries,
            concurrency: measuring.concurrency,
            rate: measuring.rate,
            stop_merges: lifecycle.stop_merges,
            keep_created_tables: lifecycle.keep_created_tables,
            use_existing_tables: lifecycle.use_existing_tables,
            skip_confirmation: measuring.no_confirm || selection.nightly,
            diagnose: !measuring.no_diagnose && !selection.nightly,
            strict: measuring.strict,
            disk: match measuring.fail_on.contains(&MeasureKind::Disk) {
                true => DiskCheck::FailOnGrowth,
                false => DiskCheck::Report,
            },
            test_budget: lifecycle.test_budget,
            profile_time: measuring.profile_seconds.filter(|time| !time.is_zero()),
            profile_all_queries: measuring.profile_all_queries,
            profile_allocations: false,
            stop_grace: lifecycle.stop_grace,
            services: ServiceConfig {
                s3_endpoint: self.services.s3_endpoint.clone(),
                s3_data: self.services.s3_data.clone(),
                weed: self.services.weed.clone(),
            },
            safety: Safety::Checked,
        })
    }

    /// The folder for the reports.
    pub fn out(&self) -> PathBuf {
        self.output.out.clone().unwrap_or_else(|| project::target_folder().join("perf"))
    }

    /// The default is beside `target` and not in it, so that `cargo clean` leaves it.
    pub fn history(&self) -> Location {
        let password = env::var("PERF_HISTORY_PASSWORD").ok().filter(|it| !it.is_empty());
        match (self.output.history.clone(), password) {
            (Some(Location::Server(spec)), Some(password)) => {
                Location::Server(spec.with_password(&password))
            }
            (Some(location), _) => location,
            (None, _) => Location::Folder(project::root().join(".perf-history")),
        }
    }

    fn rules(&self) -> Result<Rules, BadInput> {
        let options = &self.measuring;
        if let Some((least, most)) = options.runs.zip(options.max_runs).filter(|(a, b)| a > b) {
            return Err(BadInput::new(format!("--runs {least} is above --max-runs {most}")));
        }
        let defaults = Rules::default();
        let failure_policy =
            if self.selection.nightly { FailurePolicy::Lenient } else { FailurePolicy::Ordinary };
        Ok(Rules {
            runs_alone: 0,
            method: options.method,
            threshold: options.threshold,
            runs: options.runs,
            max_runs: options.max_runs,
            query_budget: options.query_budget.unwrap_or(defaults.query_budget),
            classic: ClassicRule {
                min_runs: options.min_runs.map_or(defaults.classic.min_runs, NonZeroUsize::get),
                tau: options.tau.unwrap_or(defaults.classic.tau),
                cap: options.cap.map_or(defaults.classic.cap, NonZeroUsize::get),
                cap_fast: options.cap_fast.map_or(defaults.classic.cap_fast, NonZeroUsize::get),
                fast_query: options.fast_query_seconds.unwrap_or(defaults.classic.fast_query),
            },
            run_limit: options.max_query_seconds.unwrap_or(defaults.run_limit),
            prewarm_limit: options.prewarm_max_query_seconds.unwrap_or(defaults.prewarm_limit),
            failure_policy,
            fail_on: options
                .fail_on
                .iter()
                .copied()
                .filter(|it| *it != MeasureKind::Disk)
                .collect(),
            compare_results: options.compare_results,
            digest_results: false,
            format: options.result_format.clone(),
            purge: options.jemalloc_purge,
            server_wide: self.servers.allow_server_wide,
            inspect: !options.no_inspect,
        })
    }

    fn side(&self, role: Role, spec: &SideSpec) -> Result<SideConfig, BadInput> {
        fn of<T: Clone>(role: Role, reference: &T, tested: &T) -> T {
            Sides { reference, tested }[role].clone()
        }
        let Options { sides, servers, .. } = self;
        let config_file = of(role, &sides.reference_config, &sides.tested_config);
        if config_file.is_some() && !spec.is_ours() {
            let why = format!("--{role}-config is for a side that chperf starts, not for {spec}");
            return Err(BadInput::new(why));
        }
        Ok(SideConfig {
            spec: with_password(spec.clone(), role),
            settings: of(role, &sides.reference_set, &sides.tested_set).into_iter().collect(),
            data: sides.data.as_ref().map(|folder| folder.join(role.to_string())),
            keeps_server_settings: false,
            needs_profile_events: self.measuring.fail_on.contains(&MeasureKind::Cpu),
            read_only: servers.read_only,
            server_wide: servers.allow_server_wide,
            extra_config: config_file.as_deref().map(extra_config).transpose()?.unwrap_or_default(),
            binary: of(role, &servers.reference_binary, &servers.tested_binary),
            http_port: of(role, &servers.reference_http_port, &servers.tested_http_port),
            tcp_port: of(role, &servers.reference_tcp_port, &servers.tested_tcp_port),
        })
    }
}

/// Supplies `PERF_REFERENCE_PASSWORD` or `PERF_TESTED_PASSWORD`, or else `PERF_PASSWORD`.
pub fn with_password(spec: SideSpec, role: Role) -> SideSpec {
    let own = format!("PERF_{}_PASSWORD", role.to_string().to_ascii_uppercase());
    let set = |name: &str| env::var(name).ok().filter(|password| !password.is_empty());
    match set(&own).or_else(|| set("PERF_PASSWORD")) {
        Some(password) => spec.with_password(&password),
        None => spec,
    }
}

/// Returns the XML elements under a configuration file's root.
fn extra_config(path: &Path) -> Result<String, BadInput> {
    let text = text::read(path)?;
    let bad = |why: &dyn std::fmt::Display| BadInput::new(format!("{}: {why}", path.display()));
    let document = roxmltree::Document::parse(&text).map_err(|error| bad(&error))?;
    let root = document.root_element();
    if !["clickhouse", "yandex"].contains(&root.tag_name().name()) {
        return Err(bad(&"the root must be <clickhouse>"));
    }
    Ok(root.children().filter(|node| node.is_element()).map(|node| &text[node.range()]).collect())
}
