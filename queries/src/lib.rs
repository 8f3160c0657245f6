//! The thin link as incremental queries. It performs no I/O.
//!
//! [`ThinLink::update`] runs the phases in this order, each on what the earlier ones changed:
//!
//! | Link-wide, in dense arrays | Per module, as salsa queries |
//! |---|---|
//! | `graph`, `standing`, `redirect`, `liveness`, `access`, `devirtualize`, `facts` | `imports`, `linkage` |
//!
//! A cold link is the update in which everything has changed, so there is one copy of each rule.

mod access;
pub mod attributes;
mod candidate;
mod components;
mod database;
pub mod debug_info;
mod decisions;
mod devirtualize;
mod explain;
mod facts;
mod function_attributes;
mod graph;
mod ids;
mod imports;
mod index;
mod linkage;
mod liveness;
mod redirect;
mod standing;
mod table_order;
mod thin_link;
mod walk;
mod whole_link;

pub use candidate::Refusal;
pub use decisions::Decisions;
pub use explain::{Attempt, Call, Life, Miss, Step, Verdict};
pub use graph::Place;
pub use ids::ModuleId;
pub use imports::{Import, ImportKind, Imports};
pub use linkage::Outcome;
pub use thin_link::{ThinLink, Update};
