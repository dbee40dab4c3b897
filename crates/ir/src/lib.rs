//! Sunda's sea-of-nodes graph.
