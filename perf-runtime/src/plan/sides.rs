//! The two ClickHouses under comparison, and a value for each.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// One of the two ClickHouses under comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Reference,
    Tested,
}

impl Role {
    pub const BOTH: [Role; 2] = [Role::Reference, Role::Tested];

    pub fn other(self) -> Role {
        match self {
            Role::Reference => Role::Tested,
            Role::Tested => Role::Reference,
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A value that differs between the two sides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sides<T> {
    /// The value on the side that is compared against.
    pub reference: T,
    /// The value on the side that is being judged.
    pub tested: T,
}

#[doc(hidden)]
impl<T> Sides<T> {
    pub fn both(value: T) -> Self
    where
        T: Clone,
    {
        Sides { reference: value.clone(), tested: value }
    }

    pub fn from_fn(mut make: impl FnMut(Role) -> T) -> Self {
        Sides { reference: make(Role::Reference), tested: make(Role::Tested) }
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Sides<U> {
        Sides { reference: convert(self.reference), tested: convert(self.tested) }
    }

    pub fn each_ref(&self) -> Sides<&T> {
        Sides { reference: &self.reference, tested: &self.tested }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Role, &T)> {
        [(Role::Reference, &self.reference), (Role::Tested, &self.tested)].into_iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Role, &mut T)> {
        [(Role::Reference, &mut self.reference), (Role::Tested, &mut self.tested)].into_iter()
    }
}

#[doc(hidden)]
impl<T> Index<Role> for Sides<T> {
    type Output = T;

    fn index(&self, role: Role) -> &T {
        match role {
            Role::Reference => &self.reference,
            Role::Tested => &self.tested,
        }
    }
}

#[doc(hidden)]
impl<T> IndexMut<Role> for Sides<T> {
    fn index_mut(&mut self, role: Role) -> &mut T {
        match role {
            Role::Reference => &mut self.reference,
            Role::Tested => &mut self.tested,
        }
    }
}
