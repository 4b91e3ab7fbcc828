//! Whatever the input, a parser answers or refuses, and never panics.
//!
//! Each test tries a fixed number of inputs, and goes on until `LAKEWAY_TEST_FUZZ_SECONDS` have
//! passed. `LAKEWAY_TEST_FUZZ_SEED` gives other inputs.

mod deletion_vectors;
mod partitions;
mod sql;
mod text;

use std::fmt::Display;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// What a scan makes of a decoder's panic.
pub(crate) const DECODER_PANIC: &str = "the file is damaged: it cannot be decoded";

const ODD: [&str; 22] = [
    "'",
    "\"",
    "`",
    "``",
    "''",
    "\\",
    r"'\u12'",
    "--",
    "/*",
    "$$",
    ";",
    "\n",
    "\0",
    "é",
    "名",
    "İ",
    "\u{feff}",
    "0",
    "-1",
    "99999999999999999999999",
    "1e999",
    ">>",
];

/// Makes mutated inputs and counts them. If the test fails, it prints the latest.
pub(crate) struct Fuzzer {
    random: StdRng,
    name: String,
    at_least: usize,
    end: Instant,
    latest: Vec<u8>,
    inputs: usize,
    runs: usize,
    accepted: usize,
}

impl Fuzzer {
    pub(crate) fn new(name: &str, at_least: usize) -> Self {
        let setting = |name| std::env::var(name).map_or(0, |text| text.parse().unwrap());
        Self {
            random: StdRng::seed_from_u64(setting("LAKEWAY_TEST_FUZZ_SEED")),
            name: name.into(),
            at_least,
            end: Instant::now() + Duration::from_secs(setting("LAKEWAY_TEST_FUZZ_SECONDS")),
            latest: Vec::new(),
            inputs: 0,
            runs: 0,
            accepted: 0,
        }
    }

    pub(crate) fn goes_on(&self) -> bool {
        self.inputs < self.at_least || Instant::now() < self.end
    }

    /// `text` with a few of its words dropped, doubled, swapped or replaced, or its end cut off.
    fn words(&mut self, text: &str, others: &[&str]) -> String {
        let (mut words, random): (Vec<&str>, _) = (text.split(' ').collect(), &mut self.random);
        for _ in 0..random.random_range(0..3) {
            let [at, other] = [(); 2].map(|()| random.random_range(0..words.len()));
            match random.random_range(0..6) {
                0 => words[at] = "",
                1 => words.insert(at, words[at]),
                2 => words.swap(at, other),
                3 => words[at] = ODD.choose(random).unwrap(),
                4 => words[at] = others.choose(random).unwrap(),
                _ => words.truncate(at + 1),
            }
        }
        self.issue(words.join(" "))
    }

    /// `original` with a few bytes overwritten.
    pub(crate) fn bytes(&mut self, original: &[u8]) -> Vec<u8> {
        let (mut bytes, random) = (original.to_vec(), &mut self.random);
        for _ in 0..random.random_range(1..=3) {
            let at = random.random_range(0..bytes.len());
            let end = bytes.len().min(at + random.random_range(1..10));
            match random.random_range(0..5) {
                0 => bytes[at] ^= 1 << random.random_range(0..8),
                1 => bytes[at] = random.random(),
                2 => bytes[at..end].fill(0xff),
                3 => bytes[at..end].fill(0),
                _ => random.fill(&mut bytes[at..end]),
            }
        }
        self.issue(bytes)
    }

    /// `original` with a few short runs dropped or replaced, or with some of `pieces` put in.
    fn splice(&mut self, original: &[u8], pieces: &[&str]) -> Vec<u8> {
        let (mut bytes, random) = (original.to_vec(), &mut self.random);
        for _ in 0..random.random_range(1..=3) {
            let at = random.random_range(0..=bytes.len());
            let end = bytes.len().min(at + random.random_range(0..4));
            let piece = match random.random_range(0..8) {
                0 => vec![random.random()],
                1 => Vec::new(),
                2 => pieces.choose(random).unwrap().repeat(300).into(),
                3 => ODD.choose(random).unwrap().as_bytes().into(),
                _ => pieces.choose(random).unwrap().as_bytes().into(),
            };
            bytes.splice(at..end, piece);
        }
        self.issue(bytes)
    }

    fn issue<T: AsRef<[u8]>>(&mut self, input: T) -> T {
        (self.inputs, self.latest) = (self.inputs + 1, input.as_ref().into());
        input
    }

    /// Counts the outcome of a run, which must not be a panic that was caught on the way.
    fn note<T>(&mut self, outcome: Result<T, impl Display>) -> Option<T> {
        self.runs += 1;
        self.accepted += usize::from(outcome.is_ok());
        let check = |error: String| {
            assert!(!error.contains("panic") && !error.contains(DECODER_PANIC), "{error}");
        };
        outcome.map_err(|error| check(error.to_string())).ok()
    }

    /// Inputs that are nearly all refused would test only a parser's first check.
    fn finish(self) {
        let Self { runs, accepted, .. } = self;
        assert!(accepted * 50 > runs, "only {accepted} of {runs} runs got through");
    }
}

impl Drop for Fuzzer {
    fn drop(&mut self) {
        println!("fuzz {}: {} inputs", self.name, self.inputs);
        if std::thread::panicking() {
            println!("the latest: {}", self.latest.escape_ascii());
        }
    }
}
