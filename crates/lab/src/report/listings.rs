//! Generated code as lines, each with the node of the last graph that it was generated for.

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use sunda_record::Compilation;

pub type Line = (Option<u32>, String);

pub fn cranelift(compilation: &Compilation) -> Vec<Line> {
    let located = |line: &str| {
        let (node, rest) = line.trim_start().strip_prefix('@')?.split_once(' ')?;
        Some((Some(u32::from_str_radix(node, 16).ok()?), format!("    {}", rest.trim_start())))
    };
    let plain =
        |line: &str| (None, if line.starts_with(' ') { format!("    {}", line.trim_start()) } else { line.into() });
    let lines = compilation.cranelift_ir.iter().flat_map(|text| text.lines());
    lines.map(|line| located(line).unwrap_or_else(|| plain(line))).collect()
}

/// The code is as it was before it was installed, so offsets stand for addresses and calls have no targets.
pub fn assembly(compilation: &Compilation) -> Vec<Line> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_space_after_operand_separator(true);
    let (bytes, spans) = (compilation.machine_code.as_deref().unwrap_or_default(), &compilation.code_spans);
    let line = |instruction: iced_x86::Instruction| {
        let offset = instruction.ip() as u32;
        let span = spans.get(spans.partition_point(|span| span.end <= offset)).filter(|span| span.start <= offset);
        let mut text = format!("{offset:5x}  ");
        formatter.format(&instruction, &mut text);
        (span.map(|span| span.node), text)
    };
    Decoder::new(u64::BITS, bytes, DecoderOptions::NONE).into_iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use sunda_record::CodeSpan;

    use super::*;

    #[test]
    fn each_line_knows_its_node() {
        let compilation = Compilation {
            cranelift_ir: Some("block0:\n@001f      v2 = iadd v0, v1\n           return v2".into()),
            machine_code: Some(vec![0x55, 0x01, 0xf7, 0xc3]),
            code_spans: vec![CodeSpan { start: 1, end: 3, node: 31 }],
            ..Compilation::default()
        };
        let lines = |lines: [(Option<u32>, &str); 3]| lines.map(|(node, text)| (node, text.to_owned()));
        assert_eq!(
            cranelift(&compilation),
            lines([(None, "block0:"), (Some(31), "    v2 = iadd v0, v1"), (None, "    return v2")])
        );
        assert_eq!(
            assembly(&compilation),
            lines([(None, "    0  push rbp"), (Some(31), "    1  add edi, esi"), (None, "    3  ret")])
        );
    }
}
