//! Sunda's generational moving collector.
