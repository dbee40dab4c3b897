//! Instructions as text, for people. The mnemonics are the general ones: `iload 1` for `iload_1`.

use crate::{BasicType, BinaryOp, Condition, Constant, ConstantPool, Instruction, InvokeKind, Kind, Operands};

fn letter(kind: Kind) -> char {
    match kind {
        Kind::Int => 'i',
        Kind::Long => 'l',
        Kind::Float => 'f',
        Kind::Double => 'd',
        Kind::Reference => 'a',
    }
}

fn element_letter(element: BasicType) -> char {
    match element {
        BasicType::Boolean | BasicType::Byte => 'b',
        BasicType::Char => 'c',
        BasicType::Short => 's',
        BasicType::Int => 'i',
        BasicType::Long => 'l',
        BasicType::Float => 'f',
        BasicType::Double => 'd',
        _ => 'a',
    }
}

fn operation(operation: BinaryOp) -> &'static str {
    match operation {
        BinaryOp::Add => "add",
        BinaryOp::Subtract => "sub",
        BinaryOp::Multiply => "mul",
        BinaryOp::Divide => "div",
        BinaryOp::Remainder => "rem",
        BinaryOp::ShiftLeft => "shl",
        BinaryOp::ShiftRight => "shr",
        BinaryOp::UnsignedShiftRight => "ushr",
        BinaryOp::And => "and",
        BinaryOp::Or => "or",
        BinaryOp::Xor => "xor",
    }
}

fn branch(condition: Condition, operands: Operands) -> String {
    let test = match condition {
        Condition::Equal => "eq",
        Condition::NotEqual => "ne",
        Condition::Less => "lt",
        Condition::GreaterOrEqual => "ge",
        Condition::Greater => "gt",
        Condition::LessOrEqual => "le",
    };
    match operands {
        Operands::IntWithZero => format!("if{test}"),
        Operands::ReferenceWithNull => if condition == Condition::Equal { "ifnull" } else { "ifnonnull" }.into(),
        Operands::Ints | Operands::References => format!("if_{}cmp{test}", letter(operands.kind())),
    }
}

/// What a constant is or names. Classes lose their packages.
fn constant(pool: &ConstantPool, index: u16) -> String {
    let simple = |class: &str| class.rsplit('/').next().unwrap_or(class).to_owned();
    match pool.get(index) {
        Constant::Integer(value) => value.to_string(),
        Constant::Long(value) => value.to_string(),
        Constant::Float(value) => value.to_string(),
        Constant::Double(value) => value.to_string(),
        Constant::String { text } => format!("{:?}", &**pool.utf8(*text)),
        Constant::Class { .. } => simple(pool.class_name(index)),
        Constant::Field { .. } | Constant::Method { .. } | Constant::InterfaceMethod { .. } => {
            format!("{}.{}", simple(pool.member(index).class), pool.member(index).name)
        }
        Constant::Dynamic { .. } | Constant::InvokeDynamic { .. } => pool.dynamic(index).name.to_string(),
        _ => format!("#{index}"),
    }
}

impl Instruction {
    /// The instruction as text, given the pool of its class.
    pub fn describe(self, pool: &ConstantPool) -> String {
        let with = |mnemonic: &str, index| format!("{mnemonic} {}", constant(pool, index));
        let wide = |slots: u8| if slots == 2 { "2" } else { "" };
        match self {
            Instruction::Nop => "nop".into(),
            Instruction::Null => "aconst_null".into(),
            Instruction::Int(value) => format!("iconst {value}"),
            Instruction::Long(value) => format!("lconst {value}"),
            Instruction::Float(value) => format!("fconst {value}"),
            Instruction::Double(value) => format!("dconst {value}"),
            Instruction::LoadConstant { index, .. } => with("ldc", index),
            Instruction::Load { kind, local } => format!("{}load {local}", letter(kind)),
            Instruction::Store { kind, local } => format!("{}store {local}", letter(kind)),
            Instruction::Increment { local, amount } => format!("iinc {local}, {amount}"),
            Instruction::ArrayLoad(element) => format!("{}aload", element_letter(element)),
            Instruction::ArrayStore(element) => format!("{}astore", element_letter(element)),
            Instruction::ArrayLength => "arraylength".into(),
            Instruction::Pop { slots } => format!("pop{}", wide(slots)),
            Instruction::Duplicate { slots, under: 0 } => format!("dup{}", wide(slots)),
            Instruction::Duplicate { slots, under } => format!("dup{}_x{under}", wide(slots)),
            Instruction::Swap => "swap".into(),
            Instruction::Binary(binary, kind) => format!("{}{}", letter(kind), operation(binary)),
            Instruction::Negate(kind) => format!("{}neg", letter(kind)),
            Instruction::Convert { from, to } => format!("{}2{}", letter(from), element_letter(to)),
            Instruction::Compare { kind: Kind::Long, .. } => "lcmp".into(),
            Instruction::Compare { kind, unordered } => {
                format!("{}cmp{}", letter(kind), if unordered < 0 { 'l' } else { 'g' })
            }
            Instruction::If { condition, operands, target } => format!("{} {target}", branch(condition, operands)),
            Instruction::Goto(target) => format!("goto {target}"),
            Instruction::Switch(_) => "switch".into(),
            Instruction::Return(kind) => kind.map(letter).into_iter().chain("return".chars()).collect(),
            Instruction::GetStatic(index) => with("getstatic", index),
            Instruction::PutStatic(index) => with("putstatic", index),
            Instruction::GetField(index) => with("getfield", index),
            Instruction::PutField(index) => with("putfield", index),
            Instruction::Invoke(InvokeKind::Virtual, index) => with("invokevirtual", index),
            Instruction::Invoke(InvokeKind::Special, index) => with("invokespecial", index),
            Instruction::Invoke(InvokeKind::Static, index) => with("invokestatic", index),
            Instruction::Invoke(InvokeKind::Interface, index) => with("invokeinterface", index),
            Instruction::Invoke(InvokeKind::Dynamic, index) => with("invokedynamic", index),
            Instruction::New(index) => with("new", index),
            Instruction::NewPrimitiveArray(element) => format!("newarray {element:?}").to_lowercase(),
            Instruction::NewReferenceArray(index) => with("anewarray", index),
            Instruction::NewMultiArray { index, dimensions } => {
                format!("{}, {dimensions}", with("multianewarray", index))
            }
            Instruction::Throw => "athrow".into(),
            Instruction::CheckCast(index) => with("checkcast", index),
            Instruction::InstanceOf(index) => with("instanceof", index),
            Instruction::MonitorEnter => "monitorenter".into(),
            Instruction::MonitorExit => "monitorexit".into(),
        }
    }
}
