//! Attribute propagation across modules.
