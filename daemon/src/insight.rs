//! Questions that put several analyses together: what an edit costs, what an editor shows, and the report.

mod answers;
mod costs;
mod editor_answers;
mod glance;
mod history;
mod impact;
mod marks;
mod outlines;
mod paths;
mod reading;
mod report;
mod what_if;

pub use self::answers::*;
pub(crate) use self::costs::Measurements;
pub use self::editor_answers::*;
pub(crate) use self::glance::glance;
pub(crate) use self::history::remember;
pub(crate) use self::impact::{hot_spots, impact};
pub(crate) use self::marks::marks;
pub(crate) use self::reading::Reading;
pub(crate) use self::report::report;
pub(crate) use self::what_if::what_if;

#[derive(Default)]
pub(crate) struct State {
    costs: costs::Costs,
    outlines: outlines::Outlines,
}
