//! `--each-site`: a variant for each hot inline, in which that one call is outlined.

use sunda_record::{Decision, Pattern};

use super::differences;
use super::measure::Measured;
use super::statistics::Difference;
use crate::document::{Table, grouped};
use crate::launch::Variant;
use crate::session::Run;
use crate::tree::Tree;
use crate::{selection, wording};

const LAMBDA_FORMS: &str = "java.lang.invoke.LambdaForm$";

/// Variants for the `most` inlined calls that ran most. Of calls that ran as often, the outer ones go first.
pub fn variants(baseline: &Run, pattern: Option<&Pattern>, most: usize) -> Vec<Variant> {
    let mut copies: Vec<(Variant, f64)> = Vec::new();
    for (chosen, share) in differences::relevant(baseline, pattern) {
        let tree = Tree::of(chosen.compilation);
        let (peak, focus) = (tree.peak_frequency(), tree.focus(pattern));
        for (position, site) in tree.calls().filter(|&(at, site)| focus[at] && site.decision == Decision::Inlined) {
            let caller = tree.caller(position);
            let [callee, caller] = [site, caller].map(|site| wording::pattern(&site.callee) + &site.descriptor);
            let command = format!("-XX:CompileCommand=dontinline,{callee},{caller}@{}", site.bci);
            let label = format!("{} at {}", wording::short(&site.callee), tree.place(position));
            let weight = share * f64::from(site.frequency / peak) / tree.depth[position] as f64;
            // The hidden classes of lambda forms share a name, so no command can pick out a call in one.
            if !tree.caller(position).callee.starts_with(LAMBDA_FORMS) {
                let outlined_from = Some(chosen.compilation.id);
                copies.push((Variant { outlined_from, ..Variant::new(&label, vec![command]) }, weight));
            }
        }
    }
    copies.sort_by(|(_, first), (_, second)| second.total_cmp(first));
    let total = |copies: Vec<(Variant, f64)>| (copies[0].0.clone(), copies.iter().map(|(_, weight)| weight).sum());
    let mut sites: Vec<(Variant, f64)> = grouped(copies, |(it, _)| it.options.clone()).into_iter().map(total).collect();
    sites.sort_by(|(_, first), (_, second)| second.total_cmp(first));
    sites.into_iter().take(most).map(|(variant, _)| variant).collect()
}

/// What outlining each call costs over the first variant, in which all are inlined.
pub fn table(variants: &[Measured]) -> Table {
    let baseline = &variants[0];
    let signed =
        |amount: f64, write: fn(f64) -> String| format!("{}{}", if amount >= 0.5 { "+" } else { "" }, write(amount));
    let row = |(rank, outlined): (usize, &Measured)| {
        let (before, after) = (baseline.time(), outlined.time());
        let is_noise = after.against(&before) == Difference::WithinNoise;
        let allocated = outlined.allocated().zip(baseline.allocated()).map(|(after, before)| after - before);
        let holder =
            baseline.run.record.compilations.iter().find(|it| Some(it.id) == outlined.run.variant.outlined_from);
        // The whole method and a loop in it differ by more than one inline.
        let pair = holder.and_then(|before| Some((before, selection::counterpart(&outlined.run.record, before)?)));
        let pair = pair.filter(|(before, after)| before.osr_bci == after.osr_bci);
        let nodes = pair.map(|(before, after)| format!("{:+}", after.nodes_final as i64 - before.nodes_final as i64));
        [
            rank.to_string(),
            outlined.run.variant.label.clone(),
            if is_noise { String::new() } else { signed(after.median - before.median, wording::time) },
            super::ratio(&after, &before),
            allocated.map(|bytes| signed(bytes, wording::bytes)).unwrap_or_default(),
            nodes.unwrap_or_default(),
            super::output(outlined, baseline).into(),
        ]
    };
    let columns = [">rank", "~outlined call", ">time", "ratio", ">allocated", ">caller's nodes", "output"];
    Table::new(columns).with_rows(variants.iter().enumerate().skip(1).map(row))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    #[test]
    fn each_inlined_call_gets_a_command_for_its_instruction_alone() {
        let variants = variants(&fixtures::run("default", fixtures::compilation()), None, 9);
        let commands: Vec<&str> = variants.iter().map(|variant| &*variant.options[0]).collect();
        let expected = [
            "-XX:CompileCommand=dontinline,app.Shape::area()V,app.Main::main()V@3",
            "-XX:CompileCommand=dontinline,java.lang.Math::abs()V,app.Shape::area()V@1",
        ];
        assert_eq!(commands, expected);
    }
}
