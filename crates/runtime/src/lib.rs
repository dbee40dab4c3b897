//! Sunda's runtime: loading, linking, threads, exceptions and tiering.
