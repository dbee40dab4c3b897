//! Java class files: parsing, bytecode decoding, type flow and verification.
//!
//! [`ClassFile::parse`] checks the format, so every index held by the class, its members and its constant pool is
//! valid. Indices inside *instructions* are the verifier's to check: [`Flow`] and the typed accessors of
//! [`ConstantPool`] expect code that is verified or trusted.
#![forbid(unsafe_code)]

mod class;
mod decode;
pub mod descriptor;
mod flags;
mod flow;
mod instruction;
mod listing;
pub mod modified_utf8;
mod null_pointer;
mod parse;
mod polymorphic;
mod pool;
mod subroutines;
mod verify;

pub use class::{
    BootstrapMethod, ClassFile, Code, EnclosingMethod, Field, Handler, InnerClass, LineNumber, LocalVariable, Method,
    MethodParameter, RecordComponent, Reflective,
};
pub use descriptor::{BasicType, Kind, MethodDescriptor};
pub use flags::{AccessFlags, Annotations};
pub use flow::{Block, BlockId, Blocks, Flow, FrameKinds, LocalSet};
pub use instruction::{Bci, BinaryOp, Condition, Instruction, InvokeKind, Operands, StackEffect, Switch};
pub use null_pointer::null_pointer_message;
pub use parse::{FormatError, ParseOptions};
pub use polymorphic::Polymorphic;
pub use pool::{Constant, ConstantPool, DynamicRef, MemberRef, ReferenceKind};
pub use verify::{Hierarchy, VerifyError, verify};

/// A name or descriptor in internal form, such as `java/lang/String`. Cloning it is cheap.
pub type Name = std::sync::Arc<str>;
