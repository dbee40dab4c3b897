//! The meaning of each instruction: arithmetic and calls here, and objects in [`super::objects`].

use sunda_abi::{Helper, Leaf};
use sunda_classfile::{
    self as classfile, BasicType, Bci, Condition, Instruction, InvokeKind, MethodDescriptor, Operands, Polymorphic,
};
use sunda_ir::{BinaryOp, Comparison, Constant, Kind, NodeId, Op, Reason, Resume, Type, UnaryOp};
use sunda_record::Binding;

use super::Parser;
use crate::Link;
use crate::call::{self, Arguments, Callee, Invocation};
use crate::context::{kind_of, storage_of};

impl<'vm> Parser<'_, 'vm> {
    /// Runs an instruction. `next` is the index after it, and `end` that after its block.
    pub(super) fn execute(&mut self, instruction: Instruction, next: Bci, end: Bci) -> Option<()> {
        let value = match instruction {
            Instruction::Null => self.b.constant(Constant::Null),
            Instruction::Int(value) => self.b.constant(Constant::Int(value)),
            Instruction::Long(value) => self.b.constant(Constant::Long(value)),
            Instruction::Float(value) => self.b.constant(Constant::Float(value.to_bits())),
            Instruction::Double(value) => self.b.constant(Constant::Double(value.to_bits())),
            Instruction::LoadConstant { index, .. } => self.load_constant(index)?,
            Instruction::Load { local, .. } => self.slots[local as usize],
            Instruction::Binary(operator, kind) => self.binary(operator, kind)?,
            Instruction::Negate(kind) => self.negate(kind_of(kind)),
            Instruction::Convert { from, to } => {
                let (value, storage) = (self.pop(kind_of(from)), storage_of(to)?);
                let converted = self.b.graph.unary(UnaryOp::Convert(storage.kind()), value);
                self.b.graph.narrow(storage, converted)
            }
            Instruction::Compare { kind, unordered } => self.compare(kind_of(kind), unordered, next, end)?,
            Instruction::ArrayLength => {
                let array = self.pop(Kind::Reference);
                self.null_check(array)?;
                self.b.array_length(array)
            }
            Instruction::ArrayLoad(element) => self.array_load(storage_of(element)?)?,
            Instruction::GetStatic(_) | Instruction::GetField(_) => self.get_field()?,
            Instruction::New(_) => self.new_instance()?,
            Instruction::NewPrimitiveArray(_) | Instruction::NewReferenceArray(_) => self.new_array()?,
            Instruction::NewMultiArray { dimensions, .. } => self.new_multi_array(dimensions.into())?,
            _ => return self.execute_for_effect(instruction, next, end),
        };
        self.push(value);
        Some(())
    }

    fn execute_for_effect(&mut self, instruction: Instruction, next: Bci, end: Bci) -> Option<()> {
        match instruction {
            Instruction::Store { kind, local } => {
                self.slots[local as usize + kind.slots() as usize - 1] = NodeId::NONE;
                self.slots[local as usize] = self.pop(kind_of(kind));
            }
            Instruction::Increment { local, amount } => {
                let slot = &mut self.slots[local as usize];
                *slot = self.b.graph.binary_with(BinaryOp::Add, *slot, amount.into());
            }
            Instruction::Pop { slots } => self.slots.truncate(self.slots.len() - usize::from(slots)),
            Instruction::If { condition, operands, target } => self.execute_if(condition, operands, target)?,
            Instruction::Goto(target) => self.jump(target)?,
            Instruction::Switch(switch) => self.execute_switch(switch)?,
            Instruction::Return(kind) => {
                let value = kind.map_or(NodeId::NONE, |kind| self.pop(kind_of(kind)));
                let declared = storage_of(BasicType::of(classfile::descriptor::result(&self.info.method.descriptor)));
                let value = declared.map_or(value, |storage| self.b.graph.narrow(storage, value));
                self.outcomes.returns.push((self.b.path.clone(), value));
                return None;
            }
            Instruction::Throw => self.execute_throw()?,
            Instruction::ArrayStore(element) => self.array_store(storage_of(element)?)?,
            Instruction::PutStatic(_) | Instruction::PutField(_) => self.put_field()?,
            Instruction::CheckCast(_) => self.check_cast()?,
            Instruction::InstanceOf(_) => {
                let arrivals = self.instance_of()?;
                self.fork(arrivals, next, end)?;
            }
            Instruction::Invoke(kind, index) => {
                let invocation = self.invocation(kind, index)?;
                let outcomes = call::invoke(self.b, invocation);
                self.throw(outcomes.throws);
                self.fork(outcomes.returns, next, end)?;
            }
            Instruction::MonitorEnter => {
                let object = self.pop(Kind::Reference);
                self.null_check(object)?;
                self.move_to(next);
                self.enter_monitor(object);
            }
            Instruction::MonitorExit => {
                let object = self.pop(Kind::Reference);
                self.b.append(Op::MonitorExit, &[object], Type::Void);
            }
            _ => instruction.rearrange(&mut self.slots),
        }
        Some(())
    }

    /// What the current instruction refers to. If that is not known yet, the path ends.
    pub(super) fn link(&mut self) -> Option<Link<'vm>> {
        let method = self.b.cx.inliner.sites[self.scope as usize].method;
        self.b.cx.vm.link(method, self.bci).or_else(|| self.unresolved())
    }

    fn load_constant(&mut self, index: u16) -> Option<NodeId> {
        let constant = match *self.info.class_file.pool.get(index) {
            classfile::Constant::Integer(value) => Constant::Int(value),
            classfile::Constant::Long(value) => Constant::Long(value),
            classfile::Constant::Float(value) => Constant::Float(value.to_bits()),
            classfile::Constant::Double(value) => Constant::Double(value.to_bits()),
            _ => match self.link()? {
                Link::Constant(constant) => constant,
                _ => return self.unresolved(),
            },
        };
        Some(self.b.constant(constant))
    }

    fn negate(&mut self, kind: Kind) -> NodeId {
        let value = self.pop(kind);
        if matches!(kind, Kind::Float | Kind::Double) {
            return self.b.graph.unary(UnaryOp::Negate, value);
        }
        let zero = self.b.graph.integer(kind, 0);
        self.b.graph.binary(BinaryOp::Sub, zero, value)
    }

    fn binary(&mut self, operator: classfile::BinaryOp, kind: classfile::Kind) -> Option<NodeId> {
        use classfile::BinaryOp as Operator;
        let right = self.pop(kind_of(operator.right_kind(kind)));
        let left = self.pop(kind_of(kind));
        let op = match operator {
            Operator::Divide | Operator::Remainder if !kind.is_floating() => {
                let is_zero = self.b.compare_with(Comparison::Equal, right, 0);
                self.check(is_zero, false, Reason::DivisionByZero, Helper::ThrowDivisionByZero, &[])?;
                return Some(self.b.divide(operator == Operator::Remainder, left, right));
            }
            Operator::Remainder => {
                let leaf = if kind.is_wide() { Leaf::DoubleRemainder } else { Leaf::FloatRemainder };
                return Some(self.b.graph.unique(Op::PureCall(leaf), &[left, right], Type::of(kind_of(kind))));
            }
            Operator::Divide => BinaryOp::Div,
            Operator::Add => BinaryOp::Add,
            Operator::Subtract => BinaryOp::Sub,
            Operator::Multiply => BinaryOp::Mul,
            Operator::ShiftLeft => BinaryOp::ShiftLeft,
            Operator::ShiftRight => BinaryOp::ShiftRight,
            Operator::UnsignedShiftRight => BinaryOp::UnsignedShiftRight,
            Operator::And => BinaryOp::And,
            Operator::Or => BinaryOp::Or,
            Operator::Xor => BinaryOp::Xor,
        };
        Some(self.b.graph.binary(op, left, right))
    }

    /// A three-way comparison, which is nearly always one half of a branch.
    fn compare(&mut self, kind: Kind, unordered: i8, next: Bci, end: Bci) -> Option<NodeId> {
        let right = self.pop(kind);
        let left = self.pop(kind);
        if let Some(Instruction::If { condition, operands: Operands::IntWithZero, target }) =
            (next < end).then(|| self.code.decode(next).0)
        {
            let taken = self.condition(condition, left, right, unordered);
            self.move_to(next);
            self.branch(taken, target)?;
        }
        let [above, below] = [Condition::Greater, Condition::Less].map(|it| self.condition(it, left, right, unordered));
        Some(self.b.graph.binary(BinaryOp::Sub, above, below))
    }

    /// Links an invoke, pops its arguments and checks its receiver.
    fn invocation(&mut self, kind: InvokeKind, index: u16) -> Option<Invocation> {
        let (vm, class_file) = (self.b.cx.vm, self.info.class_file);
        let descriptor = class_file.pool.call_descriptor(index);
        let types = MethodDescriptor::of(descriptor);
        let form = (kind != InvokeKind::Dynamic).then(|| class_file.pool.member(index).polymorphic()).flatten();
        let expanded = form.filter(|form| {
            !matches!(form, Polymorphic::Adapted | Polymorphic::LinkToNative)
                && class_file.name.starts_with("java/lang/invoke/")
        });
        let (mut appendix, mut required) = (None, None);
        let link = if expanded.is_none() { Some(self.link()?) } else { None };
        let callee = match (expanded, link) {
            (Some(form), _) => Callee::Handle(form),
            (_, Some(Link::Adapter { method, appendix: object })) => {
                appendix = object;
                if kind == InvokeKind::Dynamic {
                    Callee::Direct(method, Binding::Direct)
                } else {
                    Callee::Adapter(method)
                }
            }
            (_, Some(Link::Method { method, receiver })) => {
                let info = vm.method(method);
                if kind == InvokeKind::Static {
                    self.ensure_initialized(info.holder)?;
                }
                if info.is_overridable && matches!(kind, InvokeKind::Virtual | InvokeKind::Interface) {
                    Callee::Virtual { method, interface: receiver, tested: false }
                } else {
                    required = receiver;
                    Callee::Direct(method, Binding::Direct)
                }
            }
            _ => return self.unresolved(),
        };
        let kinds = types.argument_kinds(kind.has_receiver());
        let mut arguments: Arguments = kinds.rev().map(|kind| self.pop(kind_of(kind))).collect();
        arguments.reverse();
        if kind.has_receiver() || expanded.is_some_and(|form| form != Polymorphic::LinkToStatic) {
            self.null_check(arguments[0])?;
        }
        if let Some(class) = required {
            let (fits, named) = (self.b.is_instance(arguments[0], class), self.b.constant(Constant::Class(class)));
            self.check(fits, true, Reason::ClassCast, Helper::ThrowIncompatibleReceiver, &[arguments[0], named])?;
        }
        if kind == InvokeKind::Virtual
            && let Some(named) = vm.find_class(Some(self.info.holder), class_file.pool.member(index).class)
        {
            self.b.learn(arguments[0], Type::Reference(self.b.cx.instance_of(named)));
        }
        arguments.extend(appendix.map(|object| self.b.constant(Constant::Object(object))));
        let result = classfile::descriptor::result(descriptor);
        // A polymorphic call's descriptor is erased on the way to its target, so only its kind can be relied on.
        let result = match (form, types.result.kind()) {
            (Some(_), Some(kind)) => Type::of(kind_of(kind)),
            _ => self.b.cx.declared_type(self.info.holder, result),
        };
        let (state, catches) = (self.state(Resume::InCall), self.catches());
        Some(Invocation { origin: self.b.graph.origin, site: None, callee, arguments, state, result, catches })
    }
}
