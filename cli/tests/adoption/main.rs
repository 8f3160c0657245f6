//! What a newcomer meets: build systems, `doctor`, settings, the manual, and other people's checkouts.

mod build_systems;
mod cargo;
mod checkout;
mod doctor;
mod foreign;
mod manual;
mod settings;
