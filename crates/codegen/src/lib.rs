//! Scheduled graphs to machine code, through Cranelift.
