//! Writes the four files of a report, and never over a file that chperf did not write.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Serialize;

use super::{JSON, ReportError, write_reproducers};
use crate::draft::Draft;
use crate::outcome::{Failure, FailureKind, Report};
use crate::report::{Summary, html, junit, markdown};

/// Each file shows within so many bytes that it is ours.
const HEAD: u64 = 1024;

#[derive(Clone, Copy)]
enum ReportFile {
    Json,
    Html,
    Markdown,
    Junit,
}

const ALL: [ReportFile; 4] =
    [ReportFile::Json, ReportFile::Html, ReportFile::Markdown, ReportFile::Junit];

/// Fails if a report in this folder would replace a file of the user's.
pub fn check_folder(folder: &Path) -> Result<(), ReportError> {
    ALL.iter().try_for_each(|file| file.check(folder))
}

/// Writes `report.json`, `report.html`, `report.md` and `junit.xml`.
///
/// If one cannot be written the run is broken, and each of the others says so or stays as it was.
pub fn write_all(report: &Report, folder: &Path) -> Result<(), ReportError> {
    fs::create_dir_all(folder)
        .map_err(|cause| ReportError::Write { path: folder.to_owned(), cause })?;
    write_reproducers(report, folder);
    write_together(&ALL, report, folder).inspect_err(|error| {
        let mut broken = report.clone();
        broken.failures.push(Failure::new(FailureKind::Error, None, error.to_string()));
        for file in ALL {
            // The file that failed will fail again.
            _ = write_together(&[file], &broken, folder);
        }
    })
}

/// Writes all but `report.json`, which may hold fields that only a later release knows.
pub fn write_renderings(report: &Report, folder: &Path) -> Result<(), ReportError> {
    write_reproducers(report, folder);
    write_together(&ALL[1..], report, folder)
}

/// Removes an earlier report that could not be replaced, so that it is not taken for the new one.
/// That needs no room on the disk. The files in `spared` stay.
pub fn remove_stale(folder: &Path, spared: &[PathBuf]) {
    let identity = |path: &PathBuf| path.metadata().ok().map(|about| (about.dev(), about.ino()));
    let spared = spared.iter().map(identity).collect_vec();
    for file in ALL.into_iter().filter(|file| file.check(folder).is_ok()) {
        let path = folder.join(file.name());
        if !spared.contains(&identity(&path)) {
            _ = fs::remove_file(path);
        }
    }
}

/// No file is replaced until all are on the disk, so a full one cannot leave some of them green.
fn write_together(files: &[ReportFile], report: &Report, folder: &Path) -> Result<(), ReportError> {
    let summary = &Summary::of(report);
    let mut drafts = Vec::new();
    for file in files {
        file.check(folder)?;
        let path = folder.join(file.name());
        match Draft::write(&path, |to| file.render(report, summary, to)) {
            Ok(draft) => drafts.push((draft, path)),
            Err(cause) => return Err(ReportError::Write { path, cause }),
        }
    }
    for (draft, path) in drafts {
        draft.publish(&path).map_err(|cause| ReportError::Write { path, cause })?;
    }
    Ok(())
}

impl ReportFile {
    fn name(self) -> &'static str {
        match self {
            ReportFile::Json => JSON,
            ReportFile::Html => "report.html",
            ReportFile::Markdown => "report.md",
            ReportFile::Junit => "junit.xml",
        }
    }

    fn render(self, report: &Report, summary: &Summary, to: &mut impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Stored<'a> {
            #[serde(flatten)]
            summary: &'a Summary,
            #[serde(flatten)]
            report: &'a Report,
        }
        match self {
            ReportFile::Json => {
                serde_json::to_writer(&mut *to, &Stored { summary, report })?;
                writeln!(to)
            }
            ReportFile::Html => html::write(report, summary, to),
            ReportFile::Markdown => to.write_all(markdown::render(report, summary).as_bytes()),
            ReportFile::Junit => {
                junit::render(report, summary).serialize(to).map_err(io::Error::other)
            }
        }
    }

    fn check(self, folder: &Path) -> Result<(), ReportError> {
        let path = folder.join(self.name());
        // Where there is no file, or a folder, writing loses nothing or fails by itself.
        let Some(found) = path.symlink_metadata().ok().filter(|found| !found.is_dir()) else {
            return Ok(());
        };
        if !found.is_file() {
            return Err(ReportError::NotOurs { path });
        }
        let mut head = Vec::new();
        if let Err(cause) = File::open(&path).and_then(|it| it.take(HEAD).read_to_end(&mut head)) {
            return Err(ReportError::Read { path, cause });
        }
        let is_reformatted = || matches!(self, ReportFile::Json) && super::read(&path).is_ok();
        if head.is_empty() || self.starts_with(&String::from_utf8_lossy(&head)) || is_reformatted()
        {
            return Ok(());
        }
        Err(ReportError::NotOurs { path })
    }

    /// Whether our file starts like this. What any release has written must go on matching.
    fn starts_with(self, head: &str) -> bool {
        let has_status = |text: &str, before: &str| {
            let mut statuses = ["green", "red", "skipped"].iter();
            statuses.any(|status| text.contains(&format!("{before}chperf {status}: ")))
        };
        match self {
            ReportFile::Json => head.contains(r#","counts":{"green_tests":"#),
            ReportFile::Html => has_status(head, "<title>"),
            ReportFile::Markdown => {
                let heading = head.trim_start_matches('\u{feff}').lines().next().unwrap_or("");
                heading.starts_with("### ") && has_status(heading, " ")
            }
            ReportFile::Junit => head.contains(r#"<testsuites name="chperf""#),
        }
    }
}
