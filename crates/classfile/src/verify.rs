//! The bytecode verifier.
//!
//! Each method passes the [static checks](structure) and then has its types followed, one [rule](rules) an
//! instruction. There are two ways to know the types where paths meet. From version 50 the class declares them in its
//! `StackMapTable`, and one pass checks that each path fits. For older classes they are inferred, by merging paths
//! until nothing changes; version 50 falls back on that too.

mod frame;
mod members;
mod rules;
mod stack_map;
mod structure;
mod types;

use std::collections::BTreeSet;

use self::frame::Frame;
use self::types::{Type, Types};
use crate::parse::version;
use crate::{Bci, Blocks, ClassFile, Code, Handler, Instruction, Method, descriptor};

/// The classes that the one being verified can see.
pub trait Hierarchy {
    /// A loaded class or interface, never an array.
    type Class: Clone;
    type Error;

    /// The class being verified.
    fn current(&self) -> Self::Class;

    /// Loads a class through the current class's loader, without linking it.
    fn load(&mut self, name: &str) -> Result<Self::Class, Self::Error>;

    fn superclass(&self, class: &Self::Class) -> Option<Self::Class>;

    fn file<'a>(&'a self, class: &'a Self::Class) -> &'a ClassFile;

    /// Whether a class has the current class's package and loader.
    fn is_in_current_package(&self, class: &Self::Class) -> bool;
}

#[derive(Debug, PartialEq, Eq)]
pub enum VerifyError<E> {
    /// The message for a `java.lang.VerifyError`.
    Rejected(String),
    /// A class that a check needed did not load.
    Loading(E),
}

impl<E> From<&str> for VerifyError<E> {
    fn from(problem: &str) -> Self {
        VerifyError::Rejected(problem.into())
    }
}

type Checked<T, H> = Result<T, VerifyError<<H as Hierarchy>::Error>>;

fn require(holds: bool, problem: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(problem) }
}

/// Verifies every method of a class.
pub fn verify<H: Hierarchy>(class: &ClassFile, hierarchy: &mut H) -> Checked<(), H> {
    let mut types = Types::new(class, hierarchy);
    for method in &class.methods {
        let Some(code) = &method.code else { continue };
        let mut verifier = Verifier { class, method, code, types: &mut types, bci: 0 };
        verifier.run().map_err(|error| match error {
            VerifyError::Rejected(problem) => VerifyError::Rejected(format!(
                "{problem}\nException Details:\n  Location:\n    {}.{}{} @{}\n",
                class.name, method.name, method.descriptor, verifier.bci
            )),
            loading => loading,
        })?;
    }
    Ok(())
}

/// The verification of one method.
struct Verifier<'a, 'types, H: Hierarchy> {
    class: &'a ClassFile,
    method: &'a Method,
    code: &'a Code,
    types: &'a mut Types<'types, H>,
    /// The instruction being checked.
    bci: Bci,
}

/// Receives the frame that an edge carries to a bytecode index.
type Edge<'a, V, H> = &'a mut dyn FnMut(&mut V, Bci, &Frame) -> Checked<(), H>;

impl<H: Hierarchy> Verifier<'_, '_, H> {
    fn run(&mut self) -> Checked<(), H> {
        let starts = self.check_structure()?;
        let throwable = self.types.named("java/lang/Throwable");
        for handler in &self.code.handlers {
            let caught = self.caught_type(handler);
            require(self.types.is_assignable(caught, throwable)?, "Catch type is not a subclass of Throwable")?;
        }
        match self.class.major_version {
            ..version::JAVA_6 => self.infer_types(),
            version::JAVA_6 => match self.check_declared_types(&starts) {
                Err(VerifyError::Rejected(_)) => self.infer_types(),
                checked => checked,
            },
            _ => self.check_declared_types(&starts),
        }
    }

    fn caught_type(&mut self, handler: &Handler) -> Type {
        self.types.named(handler.catch_type.map_or("java/lang/Throwable", |index| self.class.pool.class_name(index)))
    }

    /// The types of the arguments, one element a value.
    fn argument_types(&mut self) -> Vec<Type> {
        let is_uninitialized = self.method.is_constructor() && self.class.superclass.is_some();
        let receiver = if is_uninitialized { Type::UninitializedThis } else { self.types.current() };
        let parameters = descriptor::parameters(&self.method.descriptor).map(|each| self.types.of_descriptor(each));
        (!self.method.flags.is_static()).then_some(receiver).into_iter().chain(parameters).collect()
    }

    /// Applies the current instruction to `frame`, and follows its jumps and its exceptions.
    fn follow(&mut self, instruction: Instruction, frame: &mut Frame, edge: Edge<Self, H>) -> Checked<(), H> {
        self.follow_handlers(frame, frame.this_is_uninitialized, edge)?;
        let this_was_uninitialized = frame.this_is_uninitialized;
        self.apply(instruction, frame)?;
        // A constructor may throw before or after the object counts as initialized, so its handler can use neither.
        if self.is_construction(instruction) {
            self.follow_handlers(frame, this_was_uninitialized, edge)?;
        }
        instruction.jump_targets(self.code).try_for_each(|target| edge(self, target, frame))
    }

    fn follow_handlers(
        &mut self,
        frame: &mut Frame,
        this_is_uninitialized: bool,
        edge: Edge<Self, H>,
    ) -> Checked<(), H> {
        for (_, handler) in self.code.handlers_at(self.bci) {
            let locals = std::mem::take(&mut frame.locals);
            let mut thrown = Frame { locals, stack: Vec::new(), this_is_uninitialized, max_stack: frame.max_stack };
            thrown.push(self.caught_type(handler))?;
            edge(self, handler.target, &thrown)?;
            frame.locals = thrown.locals;
        }
        Ok(())
    }

    fn check_declared_types(&mut self, starts: &[bool]) -> Checked<(), H> {
        let arguments = self.argument_types();
        let mut current = Some(Frame::new(self.code, &arguments, &[])?);
        let declared = self.read_stack_map(arguments, starts)?;
        let declared_at = |bci| declared.binary_search_by_key(&bci, |entry| entry.0).ok().map(|at| &declared[at].1);
        let mut edge = |verifier: &mut Self, target, frame: &Frame| {
            let Some(expected) = declared_at(target) else {
                return Err(VerifyError::Rejected(format!("Expecting a stackmap frame at branch target {target}")));
            };
            if frame.fits(expected, verifier.types)? {
                Ok(())
            } else {
                Err(VerifyError::Rejected(format!("Inconsistent stackmap frames at branch target {target}")))
            }
        };
        for (bci, instruction) in self.code.instructions() {
            self.bci = bci;
            if let Some(expected) = declared_at(bci)
                && let Some(arriving) = current.replace(expected.clone())
            {
                edge(self, bci, &arriving)?;
            }
            self.follow(instruction, current.as_mut().ok_or("Expecting a stack map frame")?, &mut edge)?;
            current.take_if(|_| !instruction.falls_through());
        }
        Ok(require(current.is_none(), "Control flow falls through code end")?)
    }

    fn infer_types(&mut self) -> Checked<(), H> {
        let blocks = Blocks::of(self.code);
        let mut entries = vec![None; blocks.len()];
        entries[0] = Some(Frame::new(self.code, &self.argument_types(), &[])?);
        let mut pending = BTreeSet::from([0]);
        while let Some(id) = pending.pop_first() {
            let mut frame = entries[id].clone().expect("a pending block has been reached");
            let mut edge = |verifier: &mut Self, target: Bci, frame: &Frame| {
                require((target as usize) < verifier.code.bytes.len(), "Falling off the end of the code")?;
                let id = blocks.containing(target);
                let changed = match &mut entries[id] {
                    Some(entry) => entry.merge(frame, verifier.types)?,
                    unreached => unreached.replace(frame.clone()).is_none(),
                };
                pending.extend(changed.then_some(id));
                Ok(())
            };
            let mut falls_through = true;
            for (bci, instruction) in blocks[id].instructions(self.code) {
                self.bci = bci;
                self.follow(instruction, &mut frame, &mut edge)?;
                falls_through = instruction.falls_through();
            }
            if falls_through {
                edge(self, blocks[id].end, &frame)?;
            }
        }
        Ok(())
    }
}
