//! The `StackMapTable`: each frame is written as a change to the one before.

use super::{Checked, Frame, Hierarchy, Type, Verifier, require};
use crate::parse::Reader;
use crate::{Bci, Constant, FormatError, Instruction};

const MALFORMED: &str = "StackMapTable format error";

fn read<T>(value: Result<T, FormatError>) -> Result<T, &'static str> {
    value.or(Err(MALFORMED))
}

impl<H: Hierarchy> Verifier<'_, '_, H> {
    /// The declared frames in bytecode order, given the arguments and which bytes start an instruction.
    pub(super) fn read_stack_map(&mut self, mut locals: Vec<Type>, starts: &[bool]) -> Checked<Vec<(Bci, Frame)>, H> {
        let mut frames: Vec<(Bci, Frame)> = Vec::new();
        let Some(reader) = &mut self.code.stack_map_table.as_deref().map(Reader::new) else { return Ok(frames) };
        for _ in 0..read(reader.u16())? {
            let form = read(reader.u8())?;
            let delta = match form {
                0..128 => u16::from(form % 64),
                128..247 => return Err(MALFORMED.into()),
                247.. => read(reader.u16())?,
            };
            let mut stack = Vec::new();
            match form {
                64..128 | 247 => self.read_types(reader, 1, starts, &mut stack)?,
                248..=251 => locals.truncate(locals.len().checked_sub((251 - form).into()).ok_or(MALFORMED)?),
                252..255 => self.read_types(reader, (form - 251).into(), starts, &mut locals)?,
                255 => {
                    locals.clear();
                    for list in [&mut locals, &mut stack] {
                        let count = read(reader.u16())?;
                        self.read_types(reader, count, starts, list)?;
                    }
                }
                _ => {}
            }
            let bci = frames.last().map_or(0, |(previous, _)| previous + 1) + Bci::from(delta);
            require(starts.get(bci as usize) == Some(&true), "StackMapTable error: bad offset")?;
            frames.push((bci, Frame::new(self.code, &locals, &stack)?));
        }
        require(reader.is_empty(), MALFORMED)?;
        Ok(frames)
    }

    fn read_types(&mut self, reader: &mut Reader, count: u16, starts: &[bool], list: &mut Vec<Type>) -> Checked<(), H> {
        use Type::*;
        for _ in 0..count {
            list.push(match read(reader.u8())? {
                tag @ 0..=6 => [Top, Int, Float, Double, Long, Null, UninitializedThis][usize::from(tag)],
                7 => {
                    let index = read(reader.u16())?;
                    require(matches!(self.class.pool.get(index), Constant::Class { .. }), MALFORMED)?;
                    self.types.named(self.class.pool.class_name(index))
                }
                8 => {
                    let bci = Bci::from(read(reader.u16())?);
                    let is_instruction = starts.get(bci as usize) == Some(&true);
                    require(is_instruction && matches!(self.code.decode(bci).0, Instruction::New(_)), MALFORMED)?;
                    Uninitialized(bci)
                }
                _ => return Err(MALFORMED.into()),
            });
        }
        Ok(())
    }
}
