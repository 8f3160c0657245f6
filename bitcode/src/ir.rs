//! Types, attributes, constants and function bodies.
