//! Block and record numbers, under the names of LLVM's `LLVMBitCodes.h`.

pub mod block {
    pub const BLOCKINFO: u32 = 0;
    pub const MODULE: u32 = 8;
    pub const CONSTANTS: u32 = 11;
    pub const FUNCTION: u32 = 12;
    pub const METADATA: u32 = 15;
    pub const MODULE_STRTAB: u32 = 19;
    pub const GLOBALVAL_SUMMARY: u32 = 20;
    pub const STRTAB: u32 = 23;
    pub const FULL_LTO_GLOBALVAL_SUMMARY: u32 = 24;
    pub const SYMTAB: u32 = 25;
}

pub mod module {
    pub const VERSION: u32 = 1;
    pub const GLOBALVAR: u32 = 7;
    pub const FUNCTION: u32 = 8;
    pub const ALIAS: u32 = 14;
    pub const IFUNC: u32 = 18;
    pub const SOURCE_FILENAME: u32 = 16;
    pub const HASH: u32 = 17;

    /// The version in which names live in the string table.
    pub const CURRENT_VERSION: u64 = 2;
}

pub mod constants {
    pub const SETTYPE: u32 = 1;
    pub const NULL: u32 = 2;
    pub const INTEGER: u32 = 4;
    pub const AGGREGATE: u32 = 7;
    pub const CE_CAST: u32 = 11;
}

pub mod module_strtab {
    pub const ENTRY: u32 = 1;
    pub const HASH: u32 = 2;
}

pub mod strtab {
    pub const BLOB: u32 = 1;
}

pub mod summary {
    pub const PERMODULE: u32 = 1;
    pub const PERMODULE_PROFILE: u32 = 2;
    pub const PERMODULE_GLOBALVAR_INIT_REFS: u32 = 3;
    pub const COMBINED_PROFILE: u32 = 5;
    pub const COMBINED_GLOBALVAR_INIT_REFS: u32 = 6;
    pub const ALIAS: u32 = 7;
    pub const COMBINED_ALIAS: u32 = 8;
    pub const VERSION: u32 = 10;
    pub const TYPE_TESTS: u32 = 11;
    pub const TYPE_TEST_ASSUME_VCALLS: u32 = 12;
    pub const TYPE_CHECKED_LOAD_VCALLS: u32 = 13;
    pub const TYPE_TEST_ASSUME_CONST_VCALL: u32 = 14;
    pub const TYPE_CHECKED_LOAD_CONST_VCALL: u32 = 15;
    pub const VALUE_GUID: u32 = 16;
    pub const PERMODULE_RELBF: u32 = 19;
    pub const FLAGS: u32 = 20;
    pub const TYPE_ID: u32 = 21;
    pub const TYPE_ID_METADATA: u32 = 22;
    pub const PERMODULE_VTABLE_GLOBALVAR_INIT_REFS: u32 = 23;
    pub const BLOCK_COUNT: u32 = 24;
    pub const PARAM_ACCESS: u32 = 25;
    pub const PERMODULE_CALLSITE_INFO: u32 = 26;
    pub const PERMODULE_ALLOC_INFO: u32 = 27;
    pub const STACK_IDS: u32 = 30;
    pub const ALLOC_CONTEXT_IDS: u32 = 31;
    pub const CONTEXT_RADIX_TREE_ARRAY: u32 = 32;

    pub const OLDEST_VERSION: u64 = 9;
    /// From this version on, a GUID is written as two halves.
    pub const SPLIT_GUID_VERSION: u64 = 11;
    pub const CURRENT_VERSION: u64 = 12;
}
