//! What the runner tells its caller while a test runs.

use std::cell::Cell;
use std::time::Duration;

use crate::outcome::QueryOutcome;
use crate::plan::Role;

pub enum Event<'a> {
    /// One of the stages in [`stage`] begins.
    Stage(&'a str),
    /// A statement of setup or teardown has succeeded.
    Executed { role: Role, sql: &'a str, elapsed: Duration },
    /// The query is about to be measured for the first time.
    QueryStarted { index: usize, position: usize, of: usize },
    /// The first measurement is done. Confirmation may still change the outcome.
    QueryMeasured(&'a QueryOutcome),
}

/// The names in [`Event::Stage`], in the order in which the stages run.
pub mod stage {
    pub const SERVICES: &str = "starting services";
    pub const START: &str = "starting the sides";
    pub const INIT: &str = "running --init";
    pub const OPENING_DROPS: &str = "dropping old tables";
    pub const SETTINGS: &str = "applying settings";
    pub const SETUP: &str = "setting up";
    pub const SETTLE: &str = "finishing background work";
    pub const MEASURE: &str = "measuring";
    pub const CONFIRM: &str = "confirming";
    pub const DIAGNOSE: &str = "looking for the setting behind a change";
    pub const TEARDOWN: &str = "tearing down";
}

type Callback<'a> = &'a mut dyn FnMut(Event<'_>);

/// The caller's callback, in a form that both sides' steps can share.
pub struct Observer<'a>(Cell<Option<Callback<'a>>>);

impl<'a> Observer<'a> {
    pub fn new(observe: Callback<'a>) -> Observer<'a> {
        Observer(Cell::new(Some(observe)))
    }

    /// A callback that has panicked is not called again, or it would end the teardown too.
    pub fn tell(&self, event: Event<'_>) {
        if let Some(observe) = self.0.take() {
            observe(event);
            self.0.set(Some(observe));
        }
    }
}
