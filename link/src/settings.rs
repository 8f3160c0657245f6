//! The options that change the thin link's decisions.

#[derive(Clone, Debug, PartialEq)]
pub struct ThinLinkSettings {
    /// `--lto-O`. Level 0 neither imports nor propagates variable attributes.
    pub optimization_level: u8,
    /// `-import-instr-limit`
    pub instruction_limit: u32,
    /// `-import-instr-evolution-factor`
    pub decay: f32,
    /// `-import-hot-evolution-factor`
    pub hot_decay: f32,
    /// `-import-cold-multiplier`
    pub cold_multiplier: f32,
    /// `-import-hot-multiplier`
    pub hot_multiplier: f32,
    /// `-import-critical-multiplier`
    pub critical_multiplier: f32,
    /// `-import-declaration`
    pub import_declarations: bool,
    /// `-import-constants-with-refs`
    pub import_constants_with_references: bool,
    /// `-compute-dead`
    pub compute_dead: bool,
    /// `-propagate-attrs`
    pub propagate_variable_attributes: bool,
    /// `-disable-thinlto-funcattrs=false`
    pub propagate_function_attributes: bool,
    /// `-enable-lto-internalization`
    pub internalize: bool,
    /// `--lto-whole-program-visibility`
    pub whole_program_visibility: bool,
    /// `-supports-hot-cold-new`
    pub supports_hot_cold_new: bool,
}

impl Default for ThinLinkSettings {
    fn default() -> Self {
        Self {
            optimization_level: 2,
            instruction_limit: 100,
            decay: 0.7,
            hot_decay: 1.0,
            cold_multiplier: 0.0,
            hot_multiplier: 10.0,
            critical_multiplier: 100.0,
            import_declarations: false,
            import_constants_with_references: true,
            compute_dead: true,
            propagate_variable_attributes: true,
            propagate_function_attributes: false,
            internalize: true,
            whole_program_visibility: false,
            supports_hot_cold_new: false,
        }
    }
}
