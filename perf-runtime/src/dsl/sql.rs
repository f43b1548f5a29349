//! SQL whose placeholders the compiler has checked.

use std::borrow::Borrow;
use std::fmt;

use crate::source::text;

/// A statement or a fragment of one, made by [`sql!`](crate::sql) or [`sql_file!`](crate::sql_file).
///
/// It can be a placeholder's value in more SQL, and a slice of them can be joined.
#[derive(Clone, Debug)]
#[must_use = "SQL does nothing until it is given to the test, as in `t.query(…)`"]
pub struct Sql(String);

#[doc(hidden)]
impl Sql {
    pub fn from_format(text: String) -> Sql {
        Sql(text)
    }

    pub fn from_file(text: String) -> Sql {
        Sql(text::normalized(&text))
    }
}

impl fmt::Display for Sql {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Borrow<str> for Sql {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// [`Sql`] or a reference to it, and never a plain string, in which `{x}` would stay as it is.
#[diagnostic::on_unimplemented(
    message = "a statement must be made by `sql!`, which fills in its placeholders",
    label = "write `sql!(\"…\")` for a literal, or `sql!(\"{{text}}\")` for a variable"
)]
pub trait IntoSql {
    #[doc(hidden)]
    fn into_text(self) -> String;
}

#[diagnostic::do_not_recommend]
impl<T: Borrow<Sql>> IntoSql for T {
    fn into_text(self) -> String {
        self.borrow().0.clone()
    }
}

/// Makes [`Sql`], with the syntax of [`format!`].
///
/// A placeholder takes a [`Subst`](crate::Subst), a [`Sides`](crate::Sides), other `Sql` or anything
/// else that displays. `{{` and `}}` are literal braces.
///
/// ```
/// # use perf_runtime::prelude::*;
/// let sums = ["a", "b"].map(|column| sql!("sum({column})")).join(", ");
/// assert_eq!(sql!("SELECT {sums}, '{{}}'").to_string(), "SELECT sum(a), sum(b), '{}'");
/// ```
#[macro_export]
macro_rules! sql {
    ($($format:tt)*) => {
        $crate::Sql::from_format(::std::format!($($format)*))
    };
}

/// Makes [`Sql`] of a file, which is found relative to this source file and compiled in.
///
/// The file's placeholders are listed after its path, each as `name` or `name = value`:
/// `sql_file!("top_users.sql", limit, table = "events")`. As in [`sql!`](crate::sql), `{{` and `}}`
/// are literal braces. See [`Test::query_file`](crate::Test::query_file).
#[macro_export]
macro_rules! sql_file {
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
    ($path:expr $(, $name:ident $(= $value:expr)?)* $(,)?) => {
        $crate::Sql::from_file(::std::format!(
            ::core::include_str!($path)
            $(, $name = $crate::sql_file!(@value $name $($value)?))*
        ))
    };
}
