//! What only tests and fuzz targets use. None of it is in a release.

pub mod fuzzing;
#[cfg(test)]
mod scenarios;
#[cfg(test)]
mod schema_changes;
#[cfg(test)]
pub mod schemas;

/// Makes a property test try the same cases in every run.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(9728);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
