//! Seeded near misses of good input, for the tests of our own parsers.
//!
//! `NIXIE_TEST_MUTATIONS` and `NIXIE_TEST_SEED` make a long run of them. `scripts/fuzz` has AFL++ choose
//! the inputs instead, so a test calls here once.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Parsers break at their own punctuation, at wide characters and at large numbers.
const PIECES: &str = "\" \\ { } [ ] ( ) : , . * - + # ; = < > / @ ' \n \r\n \t \0 é İ 订 🙂 \u{feff} \\u0000 \\ud800 \
    0 -1 1e999 1.10 9223372036854775808 99999999999999999999999999 null true OR";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// The good inputs themselves come first. A failure names its input.
pub fn each(good: &[impl AsRef<[u8]>], mut test: impl FnMut(&[u8])) {
    let mut random = Rng::with_seed(setting("NIXIE_TEST_SEED", 1));
    let good = Vec::from_iter(good.iter().map(AsRef::as_ref));
    #[cfg(feature = "fuzz")]
    if let Some(folder) = std::env::var_os("NIXIE_TEST_GOOD_INPUTS") {
        return keep(&good, folder.as_ref());
    } else if std::env::var_os("NIXIE_TEST_FUZZING").is_some() {
        let mut test = AssertUnwindSafe(test);
        // Even a panic that a guard would catch counts as a crash.
        return afl::fuzz(true, move |input| (*test)(input));
    }
    let pieces = Vec::from_iter(PIECES.split(' ').chain([" "]).map(str::as_bytes));
    let mutated =
        (0..setting("NIXIE_TEST_MUTATIONS", 3000)).map(|_| mutate(&mut random, &good, &pieces));
    for input in good.iter().map(|one| one.to_vec()).chain(mutated) {
        let outcome = catch_unwind(AssertUnwindSafe(|| test(&input)));
        assert!(outcome.is_ok(), "with {:?}", String::from_utf8_lossy(&input));
    }
}

pub fn each_text(good: &[impl AsRef<[u8]>], mut test: impl FnMut(&str)) {
    each(good, |bytes| test(&String::from_utf8_lossy(bytes)));
}

#[cfg(feature = "fuzz")]
fn keep(inputs: &[&[u8]], folder: &std::path::Path) {
    for (number, input) in inputs.iter().enumerate() {
        std::fs::write(folder.join(number.to_string()), input).unwrap();
    }
}

fn mutate(random: &mut Rng, good: &[&[u8]], pieces: &[&[u8]]) -> Vec<u8> {
    let mut bytes = random.choice(good).unwrap().to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes
            .len()
            .min(start + [0, 1, random.usize(..12), random.usize(..999)][random.usize(..4)]);
        let other = random.choice(good).unwrap();
        let new = match random.usize(..5) {
            0 => Vec::new(),
            1 => vec![random.u8(..)],
            2 => other[random.usize(..=other.len())..]
                .iter()
                .take(random.usize(..40))
                .copied()
                .collect(),
            3 => bytes[start..end].repeat(random.usize(2..5)),
            _ => random.choice(pieces).unwrap().to_vec(),
        };
        bytes.splice(start..end, new);
    }
    bytes
}
