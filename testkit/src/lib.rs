//! Test inputs, LLVM oracles and the benchmark.
