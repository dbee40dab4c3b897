//! The JIT laboratory: explain, compare and growth.
