//! The plain data of one Sunda run.
