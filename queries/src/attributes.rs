//! Attribute propagation across modules.
//!
//! `local` reduces each module to what it says on its own. `program` joins those into a call graph and cuts it
//! into components, and salsa solves each component: `bottom_up` from its callees, `top_down` from its callers.
//! The rules are those of LLVM's `function-attrs` pass, its caution included, so that the pass can check them.

mod blockers;
mod bottom_up;
mod database;
mod facts;
mod gains;
mod local;
mod parameters;
mod program;
mod report;
mod rounds;
mod scope;
mod standing;
mod top_down;
mod totals;

pub use self::blockers::{Action, Site, Step};
pub use self::gains::DeclarationPolicy;
pub use self::local::{Act, LocalFacts};
pub use self::program::Attributes;
pub use self::report::{Finding, Missing, Part, Report, Source};
pub use self::standing::{Exposure, Opacity};
pub use self::totals::{Tally, Totals};
