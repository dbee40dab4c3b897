//! Sunda's optimizer: graph building, inlining, escape analysis and loops.
