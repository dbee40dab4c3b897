//! Java class files: parsing, bytecode decoding, type flow and verification.
