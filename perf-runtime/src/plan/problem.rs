//! What is wrong with a declared test.

use std::fmt;

use itertools::Itertools;

/// One mistake. The message names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// `file` or `file:line`.
    pub origin: Option<String>,
    pub message: String,
}

/// Every mistake that was found. The list is never empty, and displays one mistake on each line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().format("\n"))]
pub struct Problems(pub Vec<Problem>);

impl Problem {
    pub fn at(origin: impl fmt::Display, message: impl fmt::Display) -> Problem {
        Problem { origin: Some(origin.to_string()), message: message.to_string() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Some(origin) => write!(f, "{origin}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Problem {}

impl Problems {
    /// Gives this origin to the problems that have none.
    pub fn or_at(mut self, origin: impl fmt::Display) -> Problems {
        for problem in &mut self.0 {
            problem.origin.get_or_insert_with(|| origin.to_string());
        }
        self
    }

    /// Fails if there is a problem. One that several expansions of a template share is kept once.
    pub fn check(problems: Vec<Problem>) -> Result<(), Problems> {
        let distinct: Vec<_> = problems.into_iter().unique_by(Problem::to_string).collect();
        if distinct.is_empty() { Ok(()) } else { Err(Problems(distinct)) }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Problems {
        Problems(vec![problem])
    }
}
