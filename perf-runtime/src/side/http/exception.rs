//! Finds an exception that a server wrote after the first rows, when the status was long sent.

use std::collections::VecDeque;

use bytes::Bytes;

/// Servers cut a tagged exception to 16 KiB; an older one with a stack trace is longer.
const KEPT: usize = 64 * 1024;
const MARKER: &str = "\r\n__exception__\r\n";

/// The end of a response.
#[derive(Default)]
pub(super) struct Tail {
    chunks: VecDeque<Bytes>,
    length: usize,
}

impl Tail {
    pub fn push(&mut self, chunk: Bytes) {
        self.length += chunk.len();
        self.chunks.push_back(chunk);
        while self.length - self.chunks[0].len() >= KEPT {
            self.length -= self.chunks.pop_front().map_or(0, |chunk| chunk.len());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Whether it ends as only an exception of a new server, or of an official build, does.
    pub fn is_surely_an_exception(&self) -> bool {
        let end = self.last(32);
        end.ends_with(MARKER) || end.ends_with("(official build))\n")
    }

    pub fn exception(&self) -> Option<String> {
        let end = self.last(256);
        let tagged = end.ends_with(MARKER);
        // JSON and XML formats put the exception inside their document.
        let bare = end.trim_end().trim_end_matches("</result>").trim_end();
        let bare = bare.trim_end_matches("</exception>");
        let bare = bare.trim_end_matches(|c: char| c.is_whitespace() || "\"]}".contains(c));
        let last_line = bare.lines().next_back()?;
        let untagged = last_line.ends_with(')') && last_line.contains("(version ")
            || last_line.contains(", e.what() = ");
        if !tagged && !untagged {
            return None;
        }

        let text = self.last(KEPT);
        let start = text.rmatch_indices("Code: ").map(|(at, _)| at).find(|at| {
            let rest = text[at + 6..].trim_start_matches(|c: char| c.is_ascii_digit());
            let class = rest.strip_prefix(". ").and_then(|rest| rest.split(' ').next());
            class.is_some_and(|class| class.contains("::"))
                || [", e.displayText() = ", ", e.code() = ", ", type: "]
                    .iter()
                    .any(|field| rest.starts_with(field))
        });
        match start {
            // The last two lines are the length with the tag, and the marker.
            Some(at) if tagged => text[at..].rsplitn(4, '\n').last().map(str::to_owned),
            Some(at) => Some(text[at..text.len() - (end.len() - bare.len())].to_owned()),
            None => tagged.then(|| end.clone()),
        }
    }

    fn last(&self, count: usize) -> String {
        let mut skipped = self.length.saturating_sub(count);
        let mut bytes = Vec::new();
        for chunk in &self.chunks {
            bytes.extend_from_slice(chunk.get(skipped..).unwrap_or_default());
            skipped = skipped.saturating_sub(chunk.len());
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW: &str = "Code: 395. DB::Exception: Boom. (THROW_IF) (version 24.8.1.1)";
    const OLD: &str = "Code: 395, e.displayText() = DB::Exception: Boom, e.what() = DB::Exception";

    fn found(ending: &str, chunk: usize) -> Option<String> {
        let mut tail = Tail::default();
        tail.push(vec![0xff; 2 * KEPT].into());
        ending.as_bytes().chunks(chunk).for_each(|part| tail.push(part.to_vec().into()));
        tail.exception()
    }

    #[test]
    fn every_form_is_found_however_it_is_split() {
        for (ending, message) in [
            (format!("{NEW}\n"), NEW),
            (format!("{OLD}\n"), OLD),
            (format!("\r\n__exception__\r\nabc\r\n{NEW}\n62 abc\r\n__exception__\r\n"), NEW),
            (format!("],\n\t\"exception\": \"{NEW}\"\n}}\n"), NEW),
            (format!("<exception>{NEW}</exception>\n</result>\n"), NEW),
        ] {
            for chunk in 1..=ending.len() {
                assert_eq!(found(&ending, chunk).as_deref(), Some(message), "{ending} by {chunk}");
            }
        }
    }

    #[test]
    fn an_exception_need_not_be_of_clickhouses_own_class() {
        for (before, message) in [
            ("", "Code: 999. Coordination::Exception: Session expired. (version 23.8.1.1)"),
            ("std::exception. ", "Code: 1001, type: std::bad_alloc, e.what() = std::bad_alloc"),
            ("Poco::Exception. ", "Code: 1000, e.code() = 0, Timeout (version 23.8.1.1)"),
        ] {
            assert_eq!(found(&format!("{before}{message}\n"), 7).as_deref(), Some(message));
        }
    }

    #[test]
    fn rows_that_only_mention_an_exception_are_data() {
        for ending in [format!("{NEW}\n2\n"), format!("{NEW}\t7\n"), "app (version 2)\n".into()] {
            assert_eq!(found(&ending, 7), None, "{ending}");
        }
    }
}
