//! The rules for field accesses and calls.

use smallvec::SmallVec;

use super::{Checked, Frame, Hierarchy, Type, Verifier, require};
use crate::{AccessFlags, ClassFile, Instruction, InvokeKind, Kind, MemberRef, descriptor};

/// The flags of a member, if the class itself declares it.
fn declared_flags(class: &ClassFile, member: MemberRef) -> Option<AccessFlags> {
    if member.descriptor.starts_with('(') {
        class.method(member.name, member.descriptor).map(|method| method.flags)
    } else {
        let mut fields = class.fields.iter();
        fields
            .find(|field| field.name == *member.name && field.descriptor == *member.descriptor)
            .map(|field| field.flags)
    }
}

impl<H: Hierarchy> Verifier<'_, '_, H> {
    pub(super) fn access_field(&mut self, instruction: Instruction, frame: &mut Frame) -> Checked<(), H> {
        use Instruction::{GetField, GetStatic, PutField, PutStatic};
        let (GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index)) = instruction else {
            unreachable!("only field instructions come here")
        };
        let field = self.class.pool.member(index);
        let value = self.types.of_descriptor(field.descriptor);
        let writes = matches!(instruction, PutStatic(_) | PutField(_));
        if writes {
            self.pop_as(frame, value)?;
        }
        if let GetField(_) | PutField(_) = instruction {
            // A constructor may set its class's own fields before it calls another.
            let is_own = || *field.class == self.class.name && declared_flags(self.class, field).is_some();
            if writes && frame.stack.last() == Some(&Type::UninitializedThis) && is_own() {
                frame.pop(Kind::Reference)?;
            } else {
                let holder = self.types.named(field.class);
                let object = self.pop_as(frame, holder)?;
                self.check_protected(field, object)?;
            }
        }
        if !writes {
            frame.push(value)?;
        }
        Ok(())
    }

    pub(super) fn is_construction(&self, instruction: Instruction) -> bool {
        matches!(instruction, Instruction::Invoke(InvokeKind::Special, index) if &**self.class.pool.member(index).name == "<init>")
    }

    pub(super) fn invoke(&mut self, kind: InvokeKind, index: u16, frame: &mut Frame) -> Checked<(), H> {
        let pool = &self.class.pool;
        let signature = pool.call_descriptor(index);
        for parameter in descriptor::parameters(signature).collect::<SmallVec<[&str; 8]>>().into_iter().rev() {
            let expected = self.types.of_descriptor(parameter);
            self.pop_as(frame, expected)?;
        }
        if self.is_construction(Instruction::Invoke(kind, index)) {
            self.construct(pool.member(index), frame)?;
        } else if kind == InvokeKind::Special {
            self.check_special_holder(pool.member(index))?;
            self.pop_as(frame, self.types.current())?;
        } else if kind.has_receiver() {
            let method = pool.member(index);
            let holder = self.types.named(method.class);
            let receiver = self.pop_as(frame, holder)?;
            // An array's `clone` is public, though it resolves to `Object`'s.
            let clones_array = &**method.name == "clone" && self.types.element_descriptor(receiver).is_some();
            if kind == InvokeKind::Virtual && !clones_array {
                self.check_protected(method, receiver)?;
            }
        }
        match descriptor::result(signature) {
            "V" => Ok(()),
            result => Ok(frame.push(self.types.of_descriptor(result))?),
        }
    }

    fn is_current_or_superclass(&self, member: MemberRef) -> bool {
        *member.class == self.class.name || Some(member.class) == self.class.superclass.as_ref()
    }

    fn check_special_holder(&mut self, method: MemberRef) -> Checked<(), H> {
        if self.is_current_or_superclass(method) || self.class.interfaces.contains(method.class) {
            return Ok(());
        }
        require(
            !method.is_interface,
            "Bad invokespecial instruction: interface method reference is in an indirect superinterface.",
        )?;
        let holder = self.types.named(method.class);
        let is_inherited = self.types.is_assignable(self.types.current(), holder)?;
        Ok(require(is_inherited, "Bad invokespecial instruction: current class isn't assignable to reference class.")?)
    }

    fn construct(&mut self, constructor: MemberRef, frame: &mut Frame) -> Checked<(), H> {
        let object = frame.pop(Kind::Reference)?;
        let initialized = match object {
            Type::UninitializedThis => {
                require(self.is_current_or_superclass(constructor), "Bad <init> method call")?;
                frame.this_is_uninitialized = false;
                self.types.current()
            }
            Type::Uninitialized(made_at) => {
                let names_holder = |index| self.class.pool.class_name(index) == constructor.class;
                let fits = matches!(self.code.decode(made_at).0, Instruction::New(index) if names_holder(index));
                require(fits, "Call to wrong <init> method")?;
                let initialized = self.types.named(constructor.class);
                self.check_protected(constructor, initialized)?;
                initialized
            }
            _ => return Err("Bad operand type when invoking <init>".into()),
        };
        frame.replace_all(object, initialized);
        Ok(())
    }

    /// A protected member of a superclass in another package may be used only on objects of the current class.
    fn check_protected(&mut self, member: MemberRef, object: Type) -> Checked<(), H> {
        let (types, current) = (&*self.types, self.types.current());
        if object == current || *member.class == self.class.name {
            return Ok(());
        }
        let Some(named) = types.ancestor(types.hierarchy.current(), member.class) else { return Ok(()) };
        let declaration =
            types.lineage(named).find_map(|class| Some((declared_flags(types.hierarchy.file(&class), member)?, class)));
        if declaration
            .is_some_and(|(flags, class)| flags.is_protected() && !types.hierarchy.is_in_current_package(&class))
        {
            // `Object` passes for any interface, but that does not make it one of the current class's.
            let is_own = object != Type::OBJECT && self.types.is_assignable(object, current)?;
            require(is_own, "Bad access to protected data")?;
        }
        Ok(())
    }
}
