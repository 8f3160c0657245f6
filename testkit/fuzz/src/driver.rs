//! libFuzzer's entry. It serves every target, so that the instrumented crates are linked once.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use fastrand::Rng;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use thindb_fuzz::Target;
use thindb_fuzz::mutation::mutate_records;

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    Target::named(&env::var("THINDB_FUZZ_TARGET").expect("THINDB_FUZZ_TARGET names a target"))
});

fn start() {
    // Handing work to another thread would take longer than most inputs do.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("there is no pool yet");
    let Some(corpus) = env::var_os("THINDB_FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).expect("the corpus is writable");
    }
}

fuzz_target!(init: start(), |input: &[u8]| {
    (TARGET.run)(input);
});

fuzz_mutator!(|buffer: &mut [u8], size: usize, room: usize, seed: u32| {
    match mutate_records(&buffer[..size], TARGET.blocks, &mut Rng::with_seed(seed.into())) {
        Some(mutant) if mutant.len() <= room => {
            buffer[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        _ => fuzzer_mutate(buffer, size, room),
    }
});
