//! The message of a `NullPointerException` that an instruction raised: what it could not do, and what was null.
//!
//! Programs print and compare these messages, so the wording and its limits are those of `java`.

use crate::{BasicType, Bci, ClassFile, Code, Instruction, InvokeKind, Kind, MemberRef, Method, descriptor};

/// How many field accesses and array loads deep an expression is spelled out.
const MAX_DETAIL: u32 = 5;
/// The classes that messages name without their package.
const ABBREVIATED: [&str; 2] = ["java.lang.Object", "java.lang.String"];

/// The message for the instruction at `bci` of verified or trusted code. `None` if that instruction uses no
/// reference, or if it constructs the exception, which then has whatever message it was given.
pub fn null_pointer_message(class: &ClassFile, method: &Method, bci: Bci) -> Option<String> {
    let code = method.code.as_ref()?;
    let (instruction, _) = code.try_decode(bci)?;
    let element_name = |element| if element == BasicType::Byte { "byte/boolean" } else { BasicType::keyword(element) };
    let action = match instruction {
        Instruction::ArrayLoad(element) => format!("load from {} array", element_name(element)),
        Instruction::ArrayStore(element) => format!("store to {} array", element_name(element)),
        Instruction::ArrayLength => "read the array length".into(),
        Instruction::Throw => "throw exception".into(),
        Instruction::MonitorEnter => "enter synchronized block".into(),
        Instruction::MonitorExit => "exit synchronized block".into(),
        Instruction::GetField(index) => format!("read field \"{}\"", class.pool.member(index).name),
        Instruction::PutField(index) => format!("assign field \"{}\"", class.pool.member(index).name),
        Instruction::Invoke(kind, index) if kind.has_receiver() && &**class.pool.member(index).name != "<init>" => {
            format!("invoke \"{}\"", method_name(class.pool.member(index)))
        }
        _ => return None,
    };
    let sources = Sources::up_to(class, method, code, bci);
    // The null is always the deepest operand.
    let depth = instruction.stack_effect(&class.pool).popped_slots as usize - 1;
    let cause = sources.expression(bci, depth, MAX_DETAIL).map(|expression| {
        let is_call = matches!(sources.source(bci, depth), Some((_, Instruction::Invoke(..))));
        format!(" because {}\"{expression}\" is null", if is_call { "the return value of " } else { "" })
    });
    Some(format!("Cannot {action}{}", cause.unwrap_or_default()))
}

/// Drops the package of an [`ABBREVIATED`] class, or with `by_prefix` of any whose name starts like one.
fn abbreviate(name: String, by_prefix: bool) -> String {
    let matches = |short: &&str| if by_prefix { name.starts_with(short) } else { name == *short };
    if ABBREVIATED.iter().any(matches) { name["java.lang.".len()..].into() } else { name }
}

fn qualified_name(member: MemberRef) -> String {
    format!("{}.{}", abbreviate(member.class.replace('/', "."), false), member.name)
}

fn method_name(member: MemberRef) -> String {
    let parameter = |parameter| abbreviate(descriptor::source_name(parameter), true);
    let parameters: Vec<_> = descriptor::parameters(member.descriptor).map(parameter).collect();
    format!("{}({})", qualified_name(member), parameters.join(", "))
}

#[derive(Clone, Default)]
struct State {
    /// The instruction that pushed each slot, unless paths disagree.
    stack: Vec<Option<Bci>>,
    /// A bit for each of the first locals that has been stored to, and so is no longer a parameter.
    written: u64,
}

/// Where the operands of each instruction came from.
struct Sources<'a> {
    class: &'a ClassFile,
    method: &'a Method,
    code: &'a Code,
    states: Vec<Option<State>>,
}

impl<'a> Sources<'a> {
    /// Sweeps the code in order until `goal` is reached.
    fn up_to(class: &'a ClassFile, method: &'a Method, code: &'a Code, goal: Bci) -> Sources<'a> {
        let mut sources = Sources { class, method, code, states: vec![None; code.bytes.len()] };
        sources.states[0] = Some(State::default());
        for handler in &code.handlers {
            sources.states[handler.target as usize] = Some(State { stack: vec![None], written: 0 });
        }
        let mut progressed = true;
        while std::mem::take(&mut progressed) && sources.states[goal as usize].is_none() {
            for (bci, instruction) in code.instructions() {
                progressed |= sources.step(bci, instruction);
            }
        }
        sources
    }

    /// Carries an instruction's state to its successors, and says whether any had none.
    fn step(&mut self, bci: Bci, instruction: Instruction) -> bool {
        let Some(mut state) = self.states[bci as usize].clone() else { return false };
        if !matches!(instruction, Instruction::CheckCast(_)) {
            let effect = instruction.stack_effect(&self.class.pool);
            state.stack.truncate(state.stack.len() - effect.popped_slots as usize);
            state.stack.extend((0..effect.pushed.map_or(0, Kind::slots)).map(|_| Some(bci)));
            instruction.rearrange(&mut state.stack);
        }
        if let Instruction::Store { kind, local } = instruction {
            state.written |= ((1u64 << kind.slots()) - 1).unbounded_shl(local);
        }
        let next = instruction.falls_through().then(|| self.code.decode(bci).1);
        let mut reached_new = false;
        for successor in next.into_iter().chain(instruction.jump_targets(self.code)) {
            let mut merged = state.clone();
            let entry = &mut self.states[successor as usize];
            for (slot, earlier) in merged.stack.iter_mut().zip(entry.iter().flat_map(|earlier| &earlier.stack)) {
                slot.take_if(|source| Some(*source) != *earlier);
            }
            reached_new |= entry.replace(merged).is_none();
        }
        reached_new
    }

    /// The instruction that pushed the slot `depth` below the top of the stack at `bci`.
    fn source(&self, bci: Bci, depth: usize) -> Option<(Bci, Instruction)> {
        let source = (*self.states[bci as usize].as_ref()?.stack.iter().nth_back(depth)?)?;
        Some((source, self.code.decode(source).0))
    }

    /// That slot's value as source code.
    fn expression(&self, bci: Bci, depth: usize, detail: u32) -> Option<String> {
        let (source, instruction) = self.source(bci, depth).filter(|_| detail > 0)?;
        let pool = &self.class.pool;
        Some(match instruction {
            Instruction::Null => "null".into(),
            Instruction::Int(value) => value.to_string(),
            Instruction::Load { kind: Kind::Int | Kind::Reference, local } => self.local_name(local, source, bci),
            Instruction::ArrayLoad(BasicType::Int | BasicType::Reference) => {
                let part = |depth, detail| self.expression(source, depth, detail).unwrap_or_else(|| "...".into());
                format!("{}[{}]", part(1, detail - 1), part(0, detail))
            }
            Instruction::GetStatic(index) => qualified_name(pool.member(index)),
            Instruction::GetField(index) => {
                let object = self.expression(source, 0, detail - 1).map(|object| object + ".");
                object.unwrap_or_default() + pool.member(index).name
            }
            Instruction::Invoke(kind, index) if kind != InvokeKind::Dynamic => method_name(pool.member(index)),
            _ => return None,
        })
    }

    fn local_name(&self, local: u32, loaded_at: Bci, used_at: Bci) -> String {
        let mut variables = self.code.local_variables.iter();
        if let Some(named) = variables.find(|it| it.local == local && (it.start..=it.end).contains(&loaded_at)) {
            return self.class.pool.utf8(named.name).to_string();
        }
        let written = self.states[used_at as usize].as_ref().map_or(0, |state| state.written);
        if (!written).unbounded_shr(local) & 1 != 0 {
            let mut end = u32::from(!self.method.flags.is_static());
            if local < end {
                return "this".into();
            }
            for (number, parameter) in (1..).zip(self.method.types().parameters) {
                end += parameter.slots();
                if local < end {
                    return format!("<parameter{number}>");
                }
            }
        }
        format!("<local{local}>")
    }
}
