//! Reads the files that make up one test, within limits that includes cannot multiply.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use perf_runtime::internal::plan::Problem;
use perf_runtime::internal::source::{settings_file, text};

use crate::diagnostic::{Diagnostics, Source, Span};
use crate::model::SettingsFile;

/// A file counts each time it is named.
const MAX_FILES: usize = 1000;
const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Files {
    /// What the test's own file names, directly or through includes, readable or not.
    pub named: Vec<PathBuf>,
    bytes: usize,
    past_limit: bool,
}

impl Files {
    pub fn read(
        &mut self,
        path: &Path,
        named_at: Option<&Span>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Arc<Source>> {
        if self.past_limit {
            return None;
        }
        if named_at.is_some() {
            self.named.push(path.to_owned());
        }
        let text = text::read(path)
            .map_err(|problem| match named_at {
                Some(_) if !path.exists() => {
                    let cause = format!("there is no file {}", path.display());
                    diagnostics.error(named_at, cause, "a path is relative to the file it is in");
                }
                _ => diagnostics.problem(named_at, &problem.to_string()),
            })
            .ok()?;
        self.bytes += text.len();
        let excess = if self.bytes > MAX_BYTES {
            format!("holds more than {} MiB", MAX_BYTES >> 20)
        } else if self.named.len() > MAX_FILES {
            format!("names more than {MAX_FILES} files")
        } else {
            return Some(Source::new(path, text));
        };
        self.past_limit = true;
        let cause = format!("with {}, the test {excess}", path.display());
        diagnostics.error(named_at, cause, "split it into several tests");
        None
    }

    pub fn read_settings(
        &mut self,
        path: &Path,
        named_at: &Span,
        diagnostics: &mut Diagnostics,
    ) -> Option<SettingsFile> {
        let source = self.read(path, Some(named_at), diagnostics)?;
        let report = |problem: Problem| diagnostics.problem(named_at, &problem.to_string());
        let settings = settings_file::parse(&path.to_string_lossy(), &source.text);
        Some(SettingsFile { settings: settings.map_err(report).ok()?, source })
    }
}
