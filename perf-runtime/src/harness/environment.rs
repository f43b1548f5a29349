//! Describes the machine and the CI job. Everything is read locally: no metadata service is asked.

use std::num::NonZeroU32;
use std::{env, fs, thread};

use itertools::Itertools;

use super::options::Options;
use crate::outcome::{Labels, Machine};

pub fn labels(options: &Options) -> Labels {
    let nightly = options.selection.nightly.then(|| "nightly".into());
    let workflow = options.labels.workflow_name.clone().or_else(|| variable("GITHUB_WORKFLOW"));
    Labels {
        pr_number: options.lifecycle.pull_request().map(NonZeroU32::get),
        workflow_name: workflow.or(nightly).unwrap_or_default(),
        report_url: options.labels.report_url.clone().or_else(github_run).unwrap_or_default(),
    }
}

/// A field that the system does not report is left empty.
pub fn machine(options: &Options) -> Machine {
    let given = options.labels.clone();
    let system = rustix::system::uname();
    let [name, release, host] =
        [system.sysname(), system.release(), system.nodename()].map(|text| text.to_string_lossy());
    let os = field(&file("/etc/os-release"), "PRETTY_NAME", '=');
    let image = || ["ImageOS", "ImageVersion"].into_iter().filter_map(variable).join(" ");
    Machine {
        kernel: format!("{name} {release}"),
        os: os.unwrap_or(env::consts::OS.into()),
        arch: env::consts::ARCH.into(),
        cpu: cpu(&file("/proc/cpuinfo")).unwrap_or_default(),
        cores: thread::available_parallelism().map_or(0, usize::from),
        memory_bytes: memory(&file("/proc/meminfo")).unwrap_or_default(),
        instance_type: given
            .instance_type
            .unwrap_or_else(|| file("/sys/class/dmi/id/product_name").trim().into()),
        instance_id: given.instance_id.unwrap_or(host.into()),
        image: given.image.unwrap_or_else(image),
    }
}

fn github_run() -> Option<String> {
    let [server, repository, id] =
        ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(variable);
    Some(format!("{}/{}/actions/runs/{}", server?, repository?, id?))
}

fn cpu(cpuinfo: &str) -> Option<String> {
    let field = |name| field(cpuinfo, name, ':');
    // Arm processors report only numbers.
    field("model name").or_else(|| {
        Some(format!("implementer {}, part {}", field("CPU implementer")?, field("CPU part")?))
    })
}

fn memory(meminfo: &str) -> Option<u64> {
    Some(field(meminfo, "MemTotal", ':')?.strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

fn field(text: &str, name: &str, separator: char) -> Option<String> {
    let mut fields = text.lines().filter_map(|line| line.split_once(separator));
    let (_, value) = fields.find(|(key, _)| key.trim() == name)?;
    Some(value.trim().trim_matches('"').into())
}

fn file(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_processor_is_named_on_x86_and_on_arm() {
        assert_eq!(cpu("model\t: 85\nmodel name\t: Xeon: Gold\n").unwrap(), "Xeon: Gold");
        let arm = "CPU implementer\t: 0x41\nCPU part\t: 0xd40\n";
        assert_eq!(cpu(arm).unwrap(), "implementer 0x41, part 0xd40");
    }

    #[test]
    fn memory_is_in_bytes() {
        assert_eq!(memory("MemFree: 1 kB\nMemTotal:    2048 kB\n"), Some(2 << 20));
    }
}
