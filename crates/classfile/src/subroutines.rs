//! Removes `jsr` and `ret`, by giving each call its own copy of the subroutine.
//!
//! A *routine* is the code reachable from the method's start, or from a `jsr`'s target, without entering another
//! subroutine. Routines overlap where a subroutine leaves by a jump or an exception, and an instruction then belongs
//! to the outermost open routine that holds it. In a copy, `jsr` pushes null in place of the return address and jumps,
//! and `ret` jumps back. The result is verified like any other code, so nothing here is trusted for safety.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::{Bci, Code, Handler, Instruction, Kind, LineNumber, LocalVariable, Operands, Switch};

const ACONST_NULL: u8 = 1;
const JSR: u8 = 168;
const RET: u8 = 169;
const LOOKUPSWITCH: u8 = 171;
const WIDE: u8 = 196;
const GOTO_W: u8 = 200;
const JSR_W: u8 = 201;

const TOO_LARGE: &str = "Too much code after inlining subroutines";

#[derive(Clone, Copy)]
enum Step {
    Call(Bci),
    /// Returns to the address in this local.
    Return(u32),
    Plain(Instruction),
}

/// Every instruction by its index, with the index after it.
type Steps = FxHashMap<Bci, (Step, Bci)>;

fn decode_all(code: &Code) -> Option<Steps> {
    let mut steps = Steps::default();
    let mut bci: Bci = 0;
    while let Some(rest) = code.bytes.get(bci as usize..).filter(|rest| !rest.is_empty()) {
        let (step, next) = match *rest {
            [JSR, high, low, ..] => {
                (Step::Call(bci.wrapping_add_signed(i16::from_be_bytes([high, low]).into())), bci + 3)
            }
            [JSR_W, a, b, c, d, ..] => (Step::Call(bci.wrapping_add_signed(i32::from_be_bytes([a, b, c, d]))), bci + 5),
            [RET, local, ..] => (Step::Return(local.into()), bci + 2),
            [WIDE, RET, high, low, ..] => (Step::Return(u16::from_be_bytes([high, low]).into()), bci + 4),
            _ => code.try_decode(bci).map(|(instruction, next)| (Step::Plain(instruction), next))?,
        };
        steps.insert(bci, (step, next));
        bci = next;
    }
    Some(steps)
}

/// Rewrites code that has subroutines. Code that cannot be decoded is left for the verifier to refuse.
pub(crate) fn inline(code: &mut Code) -> Result<(), &'static str> {
    let may_call = code.bytes.contains(&JSR) || code.bytes.contains(&JSR_W);
    let has_call = |steps: &Steps| steps.values().any(|(step, _)| matches!(step, Step::Call(_)));
    if let Some(steps) = may_call.then(|| decode_all(code)).flatten().filter(has_call) {
        let mut inliner =
            Inliner { code, steps, routines: Default::default(), copies: Vec::new(), output: Output::default() };
        inliner.add_copy(0, None)?;
        let mut emitted = 0;
        while emitted < inliner.copies.len() {
            inliner.emit_copy(emitted)?;
            emitted += 1;
        }
        *code = inliner.finish()?;
    }
    Ok(())
}

/// An instruction of the original code, in one copy of its routine.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Position {
    copy: usize,
    bci: Bci,
}

struct RoutineCopy {
    entry: Bci,
    routine: Rc<BTreeSet<Bci>>,
    /// The instruction after the `jsr`. `None` for the method itself.
    caller: Option<Position>,
}

#[derive(Default)]
struct Output {
    bytes: Vec<u8>,
    starts: FxHashMap<Position, Bci>,
    /// Each original instruction and the bytes that it became, in the order emitted.
    emitted: Vec<(Position, Range<Bci>)>,
    /// Offsets to fill in: where each lies, the instruction it is relative to, and its target.
    jumps: Vec<(usize, Bci, Position)>,
}

impl Output {
    fn here(&self) -> Bci {
        self.bytes.len() as Bci
    }

    fn offset_to(&mut self, target: Position, from: Bci) {
        self.jumps.push((self.bytes.len(), from, target));
        self.bytes.extend([0; 4]);
    }

    fn goto(&mut self, target: Position) {
        self.bytes.push(GOTO_W);
        self.offset_to(target, self.here() - 1);
    }
}

struct Inliner<'a> {
    code: &'a Code,
    steps: Steps,
    routines: FxHashMap<Bci, Rc<BTreeSet<Bci>>>,
    copies: Vec<RoutineCopy>,
    output: Output,
}

impl Inliner<'_> {
    fn routine_from(&self, entry: Bci) -> Result<BTreeSet<Bci>, &'static str> {
        let (mut routine, mut pending) = (BTreeSet::new(), vec![entry]);
        while let Some(bci) = pending.pop() {
            let &(step, next) = self.steps.get(&bci).ok_or("Illegal target of jump or branch")?;
            if !routine.insert(bci) {
                continue;
            }
            pending.extend(self.code.handlers_at(bci).map(|(_, handler)| handler.target));
            match step {
                // A subroutine that never returns may be called by the last instruction.
                Step::Call(_) => pending.extend(self.steps.contains_key(&next).then_some(next)),
                Step::Return(_) => {}
                Step::Plain(instruction) => {
                    pending
                        .extend(instruction.jump_targets(self.code).chain(instruction.falls_through().then_some(next)));
                }
            }
        }
        Ok(routine)
    }

    /// A copy and those that it was called from, innermost first.
    fn open_copies(&self, copy: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(copy), |&copy| self.copies[copy].caller.map(|caller| caller.copy))
    }

    fn add_copy(&mut self, entry: Bci, caller: Option<Position>) -> Result<usize, &'static str> {
        if caller.is_some_and(|caller| self.open_copies(caller.copy).any(|open| self.copies[open].entry == entry)) {
            return Err("Recursive call to jsr entry");
        }
        if !self.routines.contains_key(&entry) {
            self.routines.insert(entry, self.routine_from(entry)?.into());
        }
        self.copies.push(RoutineCopy { entry, routine: self.routines[&entry].clone(), caller });
        Ok(self.copies.len() - 1)
    }

    /// Where control that reaches `bci` from a copy goes.
    fn owner(&self, copy: usize, bci: Bci) -> Position {
        let outermost = self.open_copies(copy).filter(|&open| self.copies[open].routine.contains(&bci)).last();
        Position { copy: outermost.unwrap_or(copy), bci }
    }

    /// Where `ret` goes. It may leave several subroutines at once, which the local that each starts by storing tells.
    fn return_position(&self, copy: usize, local: u32) -> Result<Position, &'static str> {
        let store = Instruction::Store { kind: Kind::Reference, local };
        let stores_local = |&open: &usize| {
            let RoutineCopy { entry, caller, .. } = self.copies[open];
            caller.is_some() && matches!(self.steps[&entry].0, Step::Plain(first) if first == store)
        };
        let returning = self.open_copies(copy).find(stores_local).unwrap_or(copy);
        let caller = self.copies[returning].caller.ok_or("Illegal return from subroutine")?;
        Ok(self.owner(caller.copy, caller.bci))
    }

    fn emit_copy(&mut self, copy: usize) -> Result<(), &'static str> {
        for &bci in self.copies[copy].routine.clone().iter() {
            let position = self.owner(copy, bci);
            if position.copy != copy {
                continue;
            }
            let ((step, next), start) = (self.steps[&bci], self.output.here());
            match step {
                Step::Call(entry) => {
                    let callee = self.add_copy(entry, Some(Position { copy, bci: next }))?;
                    self.output.bytes.push(ACONST_NULL);
                    self.output.goto(self.owner(callee, entry));
                }
                Step::Return(local) => self.output.goto(self.return_position(copy, local)?),
                Step::Plain(instruction) => self.emit_plain(instruction, position, next),
            }
            self.output.starts.insert(position, start);
            self.output.emitted.push((position, start..self.output.here()));
            if self.output.here() > Code::MAX_BYTES {
                return Err(TOO_LARGE);
            }
        }
        Ok(())
    }

    fn emit_plain(&mut self, instruction: Instruction, Position { copy, bci }: Position, next: Bci) {
        let bytes = &self.code.bytes[bci as usize..next as usize];
        match instruction {
            Instruction::Goto(target) => self.output.goto(self.owner(copy, target)),
            Instruction::If { operands, target, .. } => {
                // The opposite branch skips a jump of any length. Opposites pair up from an odd opcode, but for null's.
                let opposite =
                    if operands == Operands::ReferenceWithNull { bytes[0] ^ 1 } else { ((bytes[0] + 1) ^ 1) - 1 };
                self.output.bytes.extend([opposite, 0, 8]);
                self.output.goto(self.owner(copy, target));
            }
            Instruction::Switch(switch) => self.emit_switch(switch, copy),
            _ => self.output.bytes.extend(bytes),
        }
        if instruction.falls_through() && self.owner(copy, next).copy != copy {
            self.output.goto(self.owner(copy, next));
        }
    }

    fn emit_switch(&mut self, switch: Switch, copy: usize) {
        let start = self.output.here();
        self.output.bytes.push(LOOKUPSWITCH);
        self.output.bytes.resize(self.output.bytes.len().next_multiple_of(4), 0);
        self.output.offset_to(self.owner(copy, switch.default), start);
        self.output.bytes.extend(switch.case_count.to_be_bytes());
        for (key, target) in switch.cases(self.code) {
            self.output.bytes.extend(key.to_be_bytes());
            self.output.offset_to(self.owner(copy, target), start);
        }
    }

    /// The runs of new code that a range of the original became, each with its copy.
    fn runs(&self, original: Range<Bci>) -> Vec<(usize, Range<Bci>)> {
        let mut runs: Vec<(usize, Range<Bci>)> = Vec::new();
        for (position, bytes) in self.output.emitted.iter().filter(|(position, _)| original.contains(&position.bci)) {
            match runs.last_mut() {
                Some((copy, run)) if *copy == position.copy && run.end == bytes.start => run.end = bytes.end,
                _ => runs.push((position.copy, bytes.clone())),
            }
        }
        runs
    }

    fn finish(mut self) -> Result<Code, &'static str> {
        let mut bytes = std::mem::take(&mut self.output.bytes);
        let start_of = |position| self.output.starts.get(&position).copied().ok_or("Falling off the end of the code");
        for &(field, from, target) in &self.output.jumps {
            bytes[field..field + 4].copy_from_slice(&start_of(target)?.wrapping_sub(from).to_be_bytes());
        }
        let mut handlers = Vec::new();
        for handler in &self.code.handlers {
            for (copy, Range { start, end }) in self.runs(handler.start..handler.end) {
                handlers.push(Handler { start, end, target: start_of(self.owner(copy, handler.target))?, ..*handler });
            }
            if handlers.len() > u16::MAX.into() {
                return Err(TOO_LARGE);
            }
        }
        let line = |(position, bytes): &(Position, Range<Bci>)| {
            Some(LineNumber { start: bytes.start as u16, line: self.code.line_number(position.bci)? })
        };
        let mut line_numbers: Vec<_> = self.output.emitted.iter().filter_map(line).collect();
        line_numbers.dedup_by_key(|entry| entry.line);
        let local_variables = self.code.local_variables.iter().flat_map(|&variable| {
            let runs = self.runs(variable.start..variable.end).into_iter();
            runs.map(move |(_, Range { start, end })| LocalVariable { start, end, ..variable })
        });
        Ok(Code {
            bytes: bytes.into(),
            handlers: handlers.into(),
            line_numbers,
            local_variables: local_variables.collect(),
            stack_map_table: None,
            ..*self.code
        })
    }
}
