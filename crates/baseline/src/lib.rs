//! Bytecode to profiling machine code, one template an instruction.
