//! What a handful of timings can and cannot show.
//!
//! Each sample is one process, since the runs inside a process share its compilations and are not independent.
//! Timings are skewed and have outliers, so the verdicts assume no distribution: the median's interval is a pair of
//! the samples themselves, and two variants differ only if their intervals do not meet.

use statrs::distribution::{Binomial, DiscreteCDF};

/// The confidence that an interval has, if there are samples enough.
const CONFIDENCE: f64 = 0.95;
/// With fewer samples, two runs of one variant would have disjoint intervals more than 3% of the time.
pub const LEAST_SAMPLES: usize = 4;
/// A smaller difference is within what code placement alone causes, however steady it is.
const LEAST_DIFFERENCE: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub median: f64,
    pub low: f64,
    pub high: f64,
    /// The probability that such an interval holds the true median.
    pub confidence: f64,
    samples: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Difference {
    TooFewRuns,
    WithinNoise,
    Faster,
    Slower,
}

impl Estimate {
    /// There must be a sample.
    pub fn of(samples: &[f64]) -> Estimate {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();
        // Each sample falls below the true median as a coin does, and the interval misses if too few or too many do.
        let below = Binomial::new(0.5, count as u64).expect("a half is a probability");
        let confidence = |trimmed: usize| 1.0 - 2.0 * below.cdf(trimmed as u64);
        let trimmed = (1..count / 2).take_while(|&trimmed| confidence(trimmed) >= CONFIDENCE).last().unwrap_or(0);
        Estimate {
            median: sorted[(count - 1) / 2].midpoint(sorted[count / 2]),
            low: sorted[trimmed],
            high: sorted[count - 1 - trimmed],
            confidence: confidence(trimmed),
            samples: count,
        }
    }

    pub fn against(&self, other: &Estimate) -> Difference {
        let is_faster = |a: &Estimate, b: &Estimate| a.high < b.low && a.median * (1.0 + LEAST_DIFFERENCE) < b.median;
        if self.samples.min(other.samples) < LEAST_SAMPLES {
            Difference::TooFewRuns
        } else if is_faster(self, other) {
            Difference::Faster
        } else if is_faster(other, self) {
            Difference::Slower
        } else {
            Difference::WithinNoise
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_the_textbook_pair_of_ranks() {
        let interval = |count: u32| {
            let estimate = Estimate::of(&(1..=count).rev().map(f64::from).collect::<Vec<_>>());
            (estimate.low, estimate.median, estimate.high, (estimate.confidence * 1000.0).round())
        };
        assert_eq!(interval(1), (1.0, 1.0, 1.0, 0.0));
        assert_eq!(interval(6), (1.0, 3.5, 6.0, 969.0));
        assert_eq!(interval(10), (2.0, 5.5, 9.0, 979.0));
        assert_eq!(interval(20), (6.0, 10.5, 15.0, 959.0));
    }

    #[test]
    fn noise_is_seldom_a_difference_and_a_gap_always_is() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut noisy = |scale: f64| Estimate::of(&[(); 6].map(|()| scale * (1.0 + random.f64().powi(3) / 2.0)));
        let false_alarms = (0..2000).filter(|_| noisy(1.0).against(&noisy(1.0)) != Difference::WithinNoise).count();
        assert!(false_alarms <= 10, "{false_alarms}");
        assert!((0..2000).all(|_| noisy(1.6).against(&noisy(1.0)) == Difference::Slower));
    }

    #[test]
    fn a_tiny_gap_or_a_few_runs_prove_nothing() {
        assert_eq!(Estimate::of(&[1.01; 6]).against(&Estimate::of(&[1.0; 6])), Difference::WithinNoise);
        assert_eq!(Estimate::of(&[9.0; 3]).against(&Estimate::of(&[1.0; 6])), Difference::TooFewRuns);
    }
}
