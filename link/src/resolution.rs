//! What the linker tells the thin link about one symbol of one bitcode module.

use bitflags::bitflags;

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Resolution: u8 {
        /// lld's `p`: this module's definition won.
        const PREVAILING = 1 << 0;
        /// lld's `l`: no other definition can replace it at run time.
        const FINAL_DEFINITION = 1 << 1;
        /// lld's `x`: something other than bitcode needs it.
        const VISIBLE_TO_REGULAR_OBJECT = 1 << 2;
        /// lld's `r`: `--wrap`, `--defsym` or a script changes what the name means.
        const LINKER_REDEFINED = 1 << 3;

        // The rest are conclusions about the name in the whole link, as `LTO::run` draws them from the bits
        // above. They are set on references too, since an `available_externally` copy looks like one, but
        // only on symbols whose IR name is the one that LLVM settles on for the name.

        /// A root of liveness: some bitcode copy prevails, and it is visible outside the summaries.
        const PRESERVED = 1 << 4;
        /// Some bitcode copy prevails, and its partition is external, so it cannot become internal.
        const CROSS_MODULE = 1 << 5;
        const EXPORT_DYNAMIC = 1 << 6;
        /// No bitcode copy prevails.
        const PREVAILS_ELSEWHERE = 1 << 7;
    }
}
