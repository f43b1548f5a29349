//! Everything that we know of ClickHouse's SQL. It reads a statement without asking a server.
//!
//! There is no full parser, since the grammar differs between the releases that we compare. Each
//! question is answered from the tokens, and every function takes time in proportion to its text.

mod boundary;
mod clauses;
mod cursor;
mod effects;
mod insert;
mod kind;
mod lexer;
mod object;
mod quoting;
mod secrets;
mod session;
mod split;
mod table_settings;

pub use self::boundary::*;
pub use self::clauses::*;
pub use self::cursor::{Cursor, table_named};
pub use self::effects::*;
pub use self::insert::*;
pub use self::kind::*;
pub use self::lexer::*;
pub use self::object::*;
pub use self::quoting::*;
pub use self::secrets::*;
pub use self::session::*;
pub use self::split::*;
pub use self::table_settings::*;
