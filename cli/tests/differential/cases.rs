//! One test for each file in `cases/`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use thindb_testkit::outputs;

macro_rules! cases {
    ($($name:ident)*) => {
        const FILES: &[&str] = &[$(concat!(stringify!($name), ".case")),*];
        $(
            #[test]
            fn $name() {
                crate::case::run(include_str!(concat!("cases/", stringify!($name), ".case")));
            }
        )*
    };
}

cases! {
    aliases
    bad_inputs
    block_count_is_summed_over_the_link
    calls_land_on_statics_of_the_same_name
    cfi_goes_to_lld
    comdats_discard_nothing
    common_symbols
    cpp_program_through_the_driver
    declaration_imports
    devirtualise_inline_classes
    devirtualise_public_classes
    devirtualise_to_a_local
    dso_local_stops_at_the_prevailing_file
    edit_keeps_size_and_time
    equal_source_names_collide
    exports
    fat_objects
    first_acceptable_copy_is_imported
    full_lto_in_the_mix
    function_attributes
    hot_multiplier_is_not_inherited
    import_is_no_fixed_point
    instrumented_profile
    libcalls_are_the_linkers
    limits_use_single_precision
    link_order_is_extraction_order
    liveness_follows_every_copy
    lost_outputs_come_back
    memory_profiles_go_to_lld
    module_assembly
    modules_without_a_hash
    nothing_preserved_strips_nothing
    other_targets
    output_locations
    passes_turned_off
    promoted_locals
    roots_in_table_order
    rust_with_rlibs_and_c
    sample_profile
    sections_and_constructors
    split_units_go_to_lld
    success_after_failure_keeps_the_lower_limit
    symbol_versions
    thin_link_files
    unknown_options_go_to_lld
    unoptimised
    variables
    wrap_and_defsym
    wrapper_header
}

#[test]
fn every_file_is_listed() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/differential/cases");
    let listed: BTreeSet<_> = FILES.iter().map(PathBuf::from).collect();
    assert_eq!(outputs::files(folder.as_ref()).unwrap(), listed);
}
