//! Every option of lld 22, and what it means to us.
//!
//! Options are separated by white space and their aliases by `|`; the first spelling names the option.
//!
//! | Spelling | Takes |
//! |---|---|
//! | `name`, `-name`, `--name` | One dash or two; one only; two only |
//! | `[no-]name` | Also the negation |
//! | `name=` | A value after `=` or in the next argument |
//! | `name*` | A value joined to the name |
//! | `name+` | A value joined to the name or in the next argument |
//! | `name:` | A value in the next argument |

/// What an option means to a ThinLTO link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Changes resolution or the thin link, and we follow it.
    Modelled,
    /// Only concerns the final native link.
    Irrelevant,
    /// Leaves the thin link alone, but whoever runs the backends has to honour it.
    Backend,
    /// Leaves the thin link alone, but asks for something that only lld can produce.
    NeedsLld,
    /// May change the thin link in a way that we do not follow. So may any option that is not listed.
    Unmodelled,
}

pub(super) type Table = [(Class, &'static str)];

/// `-z` and LLVM's own options take their class from [`Z_KEYWORDS`] and [`LLVM_OPTIONS`].
pub(super) const OPTIONS: &Table = &[
    (
        Class::Modelled,
        "--output=|-o+ -m+ -z+ mllvm= plugin-opt=-* plugin-opt=* -flavor: --rsp-quoting=
         shared|Bshareable relocatable|-r [no-]pie|pic-executable

         library=|-l+ library-path=|-L+ sysroot= nostdlib script=|-T+ --default-script=|-dT: format=|-b:
         Bstatic|static|dn|non_shared Bdynamic|dy|call_shared nmagic|-n --omagic|-N [no-]whole-archive
         start-group|-( end-group|-) start-lib end-lib push-state pop-state
         --[no-]dependent-libraries --[no-]fat-lto-objects

         entry=|-e+ undefined=|-u+ --undefined-glob= init= fini= wrap= defsym= [no-]allow-multiple-definition
         [no-]export-dynamic|-E --export-dynamic-symbol= --export-dynamic-symbol-list= dynamic-list=
         version-script= [no-]undefined-version retain-symbols-file= exclude-libs=

         --lto=* --lto-O*|plugin-opt=O* --[no-]lto-whole-program-visibility
         --thinlto-index-only|--thinlto-index-only=*|plugin-opt=thinlto-index-only|plugin-opt=thinlto-index-only=*
         --thinlto-emit-imports-files|plugin-opt=thinlto-emit-imports-files
         --thinlto-object-suffix-replace=*|plugin-opt=thinlto-object-suffix-replace=*
         --thinlto-prefix-replace=*|plugin-opt=thinlto-prefix-replace=*",
    ),
    (
        Class::Backend,
        "--lto-CGO* plugin-opt=mcpu=* plugin-opt=dwo_dir=* --lto-aa-pipeline=* --lto-newpm-passes=*
         --load-pass-plugin= disable-verify|plugin-opt=disable-verify
         --lto-debug-pass-manager|plugin-opt=debug-pass-manager --lto-partitions=*|plugin-opt=lto-partitions=*
         --lto-basic-block-sections=* --[no-]lto-basic-block-address-map
         --[no-]lto-unique-basic-block-section-names

         --lto-sample-profile=*|plugin-opt=sample-profile=* --[no-]lto-pgo-warn-mismatch
         --lto-cs-profile-generate|plugin-opt=cs-profile-generate
         --lto-cs-profile-file=*|plugin-opt=cs-profile-path=*

         --opt-remarks-filename:|plugin-opt=opt-remarks-filename=*
         --opt-remarks-format:|plugin-opt=opt-remarks-format=*
         --opt-remarks-passes:|plugin-opt=opt-remarks-passes=*
         --opt-remarks-with-hotness|plugin-opt=opt-remarks-with-hotness
         --opt-remarks-hotness-threshold=|plugin-opt=opt-remarks-hotness-threshold=*

         --threads= --thinlto-jobs=*|plugin-opt=jobs=* --thinlto-cache-dir=* --thinlto-cache-policy=
         --lto-obj-path=*|plugin-opt=obj-path=* --dependency-file= [no-]fatal-warnings --no-warnings|-w

         --thinlto-distributor=* --thinlto-distributor-arg= --thinlto-remote-compiler=*
         --thinlto-remote-compiler-arg= --thinlto-remote-compiler-prepend-arg=",
    ),
    (
        Class::NeedsLld,
        "help version -v|-V verbose trace|-t trace-symbol=|-y+ --reproduce= --why-extract=*
         print-archive-stats=* --warn-backrefs warn-common
         --time-trace|--time-trace=*|plugin-opt=time-trace=* plugin-opt=stats-file=*
         save-temps|--save-temps=*|plugin-opt=save-temps
         --lto-emit-asm|plugin-opt=emit-asm --lto-emit-llvm|plugin-opt=emit-llvm --thinlto-emit-index-files
         --thinlto-single-module=*",
    ),
    (
        Class::Unmodelled,
        "--chroot: --remap-inputs= --remap-inputs-file=* just-symbols= --in-implib= --cmse-implib
         --fortran-common noinhibit-exec --lto-validate-all-vtables-have-type-infos Ttext-segment=",
    ),
    (
        Class::Irrelevant,
        // A shared library exports what it names even if it is not needed, and binding within the output is
        // settled after LTO.
        "[no-]as-needed Bsymbolic Bsymbolic-functions Bsymbolic-non-weak Bsymbolic-non-weak-functions
         Bno-symbolic --[no-]gnu-unique

         soname=|-h+ rpath=|-R+ rpath-link= dynamic-linker= no-dynamic-linker auxiliary=|-f: filter=|-F:
         enable-new-dtags disable-new-dtags hash-style= --pack-dyn-relocs= --[no-]use-android-relr-tags
         --[no-]apply-dynamic-relocs build-id|build-id=* --package-metadata=* [no-]eh-frame-hdr emit-relocs|-q
         --oformat= EB EL -O+ --[no-]mmap-output-file --out-implib=

         [no-]gc-sections icf=all icf=safe icf=none keep-unique= --ignore-data-address-equality
         --ignore-function-address-equality --image-base= Tbss= Tdata= Ttext= section-start= sort-section=
         orphan-handling= unique --force-group-allocation --enable-non-contiguous-regions --[no-]rosegment
         --[no-]xosegment --[no-]execute-only no-nmagic no-omagic [no-]check-sections --shuffle-sections=
         --randomize-section-padding=* --symbol-ordering-file= call-graph-ordering-file=
         --call-graph-profile-sort=* --no-call-graph-profile-sort --irpgo-profile= --bp-compression-sort=*
         --bp-startup-sort=* --[no-]bp-compression-sort-startup-functions --verbose-bp-section-orderer

         strip-all|-s strip-debug|-S discard-all|-x discard-locals|-X discard-none compress-debug-sections=
         --compress-sections= --[no-]gdb-index --[no-]debug-names

         --[no-]relax --[no-]relax-gp --[no-]branch-to-branch --[no-]optimize-bb-jumps --[no-]toc-optimize
         --[no-]pcrel-optimize --power10-stubs|--power10-stubs=* --no-power10-stubs be8 fix-cortex-a8
         fix-cortex-a53-843419 [no-]merge-exidx-entries pic-veneer target1-abs target1-rel target2=
         mips-got-size= split-stack-adjust-size= --[no-]android-memtag-heap --[no-]android-memtag-stack
         --android-memtag-mode=

         no-undefined [no-]allow-shlib-undefined unresolved-symbols= error-unresolved-symbols
         warn-unresolved-symbols --error-limit= --error-handling-script= [no-]demangle --vs-diagnostics
         --color-diagnostics|--color-diagnostics=* --no-color-diagnostics --[no-]warn-ifunc-textrel
         --[no-]warn-symbol-ordering no-warn-mismatch --[no-]check-dynamic-relocations Map= print-map|-M
         --cref [no-]print-gc-sections|--print-gc-sections=* [no-]print-icf-sections print-memory-usage
         print-symbol-order= --why-live=",
    ),
    (
        Class::Irrelevant,
        // Defaults, and settings of a feature that another option turns on.
        "--no-fortran-common --no-warn-backrefs --warn-backrefs-exclude= no-warn-common
         --time-trace-granularity= --no-lto-validate-all-vtables-have-type-infos --lto-known-safe-vtables=",
    ),
    (
        Class::Irrelevant,
        // lld accepts these for the sake of other linkers, and does nothing.
        "plugin= plugin-opt=thinlto* plugin-opt=-fresolution=* plugin-opt=-pass-through=* -d -g -G+ long-plt
         --no-add-needed no-copy-dt-needed-entries no-ctors-in-init-array no-keep-memory secure-plt
         sort-common stats warn-execstack warn-once warn-shared-textrel",
    ),
];

/// A keyword that ends in `=` takes a value.
pub(super) const Z_KEYWORDS: &Table = &[
    (Class::Modelled, "muldefs"),
    (
        Class::Irrelevant,
        "now lazy relro norelro execstack noexecstack nognustack text notext defs undefs origin global
         initfirst interpose nodefaultlib nodelete nodlopen rodynamic wxneeded nobtcfi rel rela combreloc
         nocombreloc copyreloc nocopyreloc pack-relative-relocs nopack-relative-relocs
         dynamic-undefined-weak nodynamic-undefined-weak ifunc-noplt hazardplt retpolineplt separate-code
         noseparate-code separate-loadable-segments sectionheader nosectionheader start-stop-gc
         nostart-stop-gc keep-text-section-prefix nokeep-text-section-prefix keep-data-section-prefix
         nokeep-data-section-prefix lrodata-after-bss nolrodata-after-bss force-bti force-ibt shstk pac-plt
         nopac-plt max-page-size= common-page-size= stack-size= start-stop-visibility=
         dead-reloc-in-nonalloc= gcs= zicfilp= zicfiss= bti-report= cet-report= execute-only-report=
         gcs-report= gcs-report-dynamic= pauth-report= zicfilp-unlabeled-report= zicfilp-func-sig-report=
         zicfiss-report=",
    ),
];

/// What follows `-mllvm -` or `-plugin-opt=-`, up to any `=`.
pub(super) const LLVM_OPTIONS: &Table = &[
    (
        Class::Modelled,
        "import-instr-limit import-instr-evolution-factor import-hot-evolution-factor import-cold-multiplier
         import-hot-multiplier import-critical-multiplier import-declaration import-constants-with-refs
         compute-dead propagate-attrs disable-thinlto-funcattrs enable-lto-internalization
         supports-hot-cold-new",
    ),
    (
        Class::Backend,
        // What clang's driver derives from its own flags, then tuning that builds commonly pass by hand.
        "function-sections data-sections unique-section-names debugger-tune strict-dwarf
         generate-arange-section emulated-tls enable-tlsdesc stack-size-section call-graph-section crel
         implicit-mapsyms vector-library enable-matrix global-isel no-integrated-as split-machine-functions
         enable-split-machine-functions enable-jmc-instrument crash-diagnostics-dir pass-remarks
         pass-remarks-missed pass-remarks-analysis

         mcpu mattr code-model relocation-model float-abi target-abi frame-pointer fp-contract
         trap-unreachable dwarf-version generate-type-units emit-call-site-info addrsig
         inline-threshold inlinehint-threshold inlinecold-threshold inline-cold-callsite-threshold
         hot-callsite-threshold unroll-threshold unroll-count unroll-runtime vectorize-loops vectorize-slp
         force-vector-width force-vector-interleave enable-loop-distribute enable-loopinterchange
         enable-gvn-hoist enable-gvn-sink enable-newgvn enable-dfa-jump-thread enable-machine-outliner
         enable-ext-tsp-block-placement enable-misched hot-cold-split instcombine-lower-dbg-declare
         disable-auto-upgrade-debug-info align-all-functions align-all-blocks align-all-nofallthru-blocks
         align-loops x86-branches-within-32B-boundaries x86-align-branch x86-align-branch-boundary
         x86-pad-max-prefix-size x86-asm-syntax x86-cmov-converter enable-ml-inliner regalloc-enable-advisor
         sample-profile-use-profi enable-fs-discriminator pgo-warn-missing-function no-pgo-warn-mismatch",
    ),
    (Class::NeedsLld, "print-imports print-import-failures stats time-passes dump-thin-cg-sccs"),
];

#[cfg(test)]
mod tests {
    use thindb_testkit::{Project, tools};

    use super::*;

    fn complaints(table: &Table, spell: impl Fn(&str) -> String) -> String {
        let words = table.iter().flat_map(|(_, words)| words.split_whitespace());
        let project = Project::new();
        let output =
            tools::attempt(project.command(tools::LLD).arg("--error-limit=0").args(words.map(spell)));
        String::from_utf8(output.unwrap().stderr).unwrap()
    }

    #[test]
    fn lld_knows_every_keyword_and_llvm_option() {
        let keywords =
            complaints(Z_KEYWORDS, |word| format!("-z{word}{}", if word.ends_with('=') { "0" } else { "" }));
        assert!(!keywords.contains("unknown -z value"), "{keywords}");
        let options = complaints(LLVM_OPTIONS, |name| format!("--mllvm=-{name}"));
        assert!(!options.contains("Unknown command line argument"), "{options}");
    }
}
