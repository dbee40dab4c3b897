//! `sunda compare`: variants of one program, timed against one another, and the decisions that set them apart.

mod differences;
mod each_site;
mod jmh;
mod measure;
mod statistics;

use sunda_record::Record;

use self::measure::{Bench, Measured};
pub use self::statistics::Estimate;
use self::statistics::{Difference, LEAST_SAMPLES};
use crate::arguments::{Common, Compare};
use crate::document::{Document, Table};
use crate::launch::Variant;
use crate::report::Opening;
use crate::selection::{self, Chosen};
use crate::session::{Run, Session};
use crate::wording::{self, count};
use crate::{Error, Result, write_json};

/// How many differing decisions are shown, unless all are asked for.
const DIFFERENCES: usize = 5;

/// A record's sums.
struct Totals {
    compile_ns: f64,
    code_bytes: f64,
    peak_nodes: u64,
    deoptimizations: usize,
}

impl Totals {
    fn of(record: &Record) -> Totals {
        let compilations = || record.compilations.iter();
        Totals {
            compile_ns: compilations().map(|it| it.compile_ns as f64).sum(),
            code_bytes: compilations().map(|it| it.code_bytes as f64).sum(),
            peak_nodes: compilations().map(|it| it.nodes_peak).max().unwrap_or(0),
            deoptimizations: record.deoptimizations.len(),
        }
    }
}

pub fn run(mut session: Session, flags: &Compare) -> Result<Document> {
    if let Some(method) = &flags.bench {
        measure::install_harness(&mut session, method, flags)?;
    }
    let mut variants = measure(&session, flags)?;
    tell_apart(&mut variants);
    if let Some(path) = &flags.common.json {
        write_json(path, &jmh::results(&session, flags, &variants))?;
    }

    let what = match (&flags.bench, &flags.time_from) {
        (Some(_), _) => "time and allocation of one call".into(),
        (_, Some(word)) => format!("the time printed after '{word}'"),
        _ => "the whole program".into(),
    };
    let mut document = Document::default();
    document.title(format!("{}: {what}", session.name));
    describe(&mut document, &variants, flags.each_site, &flags.common);

    let times = variants.iter().map(|variant| (variant.run.variant.label.clone(), variant.time())).collect();
    let opening = Opening { name: "Comparison", document, times };
    let explored = &variants[..if flags.each_site { 1 } else { variants.len() }];
    let hottest = |variant| {
        let ranked = selection::ranked(variant, flags.common.method.as_ref()).into_iter();
        ranked.filter(differences::is_measured).take(flags.common.top.map_or(1, usize::from))
    };
    let chosen: Vec<Chosen<'_>> = explored.iter().flat_map(|variant| hottest(&variant.run)).collect();
    session.write_views(&chosen, &opening)?;
    Ok(opening.document)
}

fn measure(session: &Session, flags: &Compare) -> Result<Vec<Measured>> {
    let mut variants = flags.variants.expand();
    let needs_program = flags.each_site || flags.java || flags.time_from.is_some() || !variants.is_empty();
    if session.launch.is_none() && !needs_program {
        let saved: Vec<Measured> = session.runs(variants)?.into_iter().map(Measured::saved).collect();
        return if saved.len() > 1 {
            Ok(saved)
        } else {
            Err(Error::Request("compare needs two records or more".into()))
        };
    }
    session.program("timing a variant")?;
    if variants.is_empty() {
        variants.push(Variant::new("inline", Vec::new()));
        variants.extend((!flags.each_site).then(|| Variant::new("outline", vec!["-XX:-Inline".into()])));
    }
    variants.extend(flags.java.then(Variant::hotspot));

    let (bench, pattern) = (Bench::new(session, flags), flags.common.method.as_ref());
    let mut measured = bench.warm_up(variants)?;
    if pattern.is_some() {
        let matching: Vec<_> = measured.iter().flat_map(|it| selection::ranked(&it.run, pattern)).collect();
        selection::require(&matching, std::slice::from_ref(&measured[0].run), pattern)?;
    }
    if flags.each_site {
        let outlined = each_site::variants(&measured[0].run, pattern, flags.sites.into());
        if outlined.is_empty() {
            return Err(Error::Request("no hot compilation inlined anything, so there is no site to outline".into()));
        }
        measured.extend(bench.warm_up(outlined)?);
    }
    bench.time(&mut measured)?;
    if flags.each_site {
        measured[1..].sort_by(|first, second| second.time().median.total_cmp(&first.time().median));
    }
    Ok(measured)
}

/// Numbers the variants that share a label.
fn tell_apart(variants: &mut [Measured]) {
    let labels: Vec<String> = variants.iter().map(|measured| measured.run.variant.label.clone()).collect();
    for (position, measured) in variants.iter_mut().enumerate() {
        let earlier = labels[..position].iter().filter(|label| **label == labels[position]).count();
        if earlier > 0 {
            measured.run.variant.label += &format!(" #{}", earlier + 1);
        }
    }
}

fn describe(document: &mut Document, variants: &[Measured], is_each_site: bool, common: &Common) {
    let runs = variants[0].times.len();
    let heading = match runs < LEAST_SAMPLES {
        true => {
            format!("{} each: it takes {LEAST_SAMPLES} to tell a difference from noise", wording::counted(runs, "run"))
        }
        false => format!("{runs} runs each"),
    };
    if is_each_site {
        document.table(heading, variant_table(&variants[..1]));
        document
            .table("What each inline is worth: the change when that one call is outlined", each_site::table(variants));
        return;
    }
    document.table(heading, variant_table(variants));
    let recorded: Vec<&Run> = variants.iter().filter(|it| it.record().is_some()).map(|it| &it.run).collect();
    match differences::table(&recorded, common.method.as_ref(), common.rows(DIFFERENCES)) {
        Some(table) => document.table("Decisions that differ", table),
        None if recorded.len() > 1 => document.remark("No decision differs in the code that ran."),
        None => {}
    }
}

fn ratio(time: &Estimate, baseline: &Estimate) -> String {
    let ratio = time.median / baseline.median;
    match time.against(baseline) {
        Difference::WithinNoise => "within noise".into(),
        Difference::Slower => format!("{}x slower", wording::rounded(ratio)),
        Difference::Faster => format!("{}x faster", wording::rounded(ratio.recip())),
        Difference::TooFewRuns if ratio.is_finite() => format!("{}x?", wording::rounded(ratio)),
        Difference::TooFewRuns => String::new(),
    }
}

fn output(variant: &Measured, baseline: &Measured) -> &'static str {
    match &variant.output {
        None => "",
        Some(_) if variant.output_varies => "VARIES",
        output if *output == baseline.output => "same",
        Some(_) => "DIFFERS",
    }
}

fn variant_table(variants: &[Measured]) -> Table {
    let (baseline, times) = (&variants[0], variants.iter().map(Measured::time).collect::<Vec<_>>());
    let is_ranked = variants.len() > 2 && baseline.times.len() >= LEAST_SAMPLES;
    let row = |(position, (variant, time)): (usize, (&Measured, &Estimate))| {
        // Variants that cannot be told apart share a rank.
        let rank = 1 + times.iter().filter(|other| other.against(time) == Difference::Faster).count();
        let (unit, size) = wording::time_unit(time.median);
        let interval = format!("{}–{} {unit}", wording::rounded(time.low / size), wording::rounded(time.high / size));
        let totals = variant.record().map(Totals::of);
        let total = |write: fn(&Totals) -> String| totals.as_ref().map(write).unwrap_or_default();
        [
            if is_ranked { rank.to_string() } else { String::new() },
            variant.run.variant.label.clone(),
            wording::time(time.median),
            if variant.times.len() > 1 { interval } else { String::new() },
            if position == 0 { String::new() } else { ratio(time, &times[0]) },
            variant.allocated().map(wording::bytes).unwrap_or_default(),
            total(|totals| wording::time(totals.compile_ns)),
            total(|totals| count(totals.peak_nodes)),
            total(|totals| wording::bytes(totals.code_bytes)),
            total(|totals| count(totals.deoptimizations)),
            output(variant, baseline).into(),
        ]
    };
    let interval = format!(">{} interval", wording::percent(times[0].confidence.min(0.99)));
    let columns = [
        ">rank",
        "variant",
        ">median",
        &interval,
        "ratio",
        ">allocated",
        ">compiling",
        ">peak nodes",
        ">code",
        ">deopts",
        "output",
    ];
    Table::new(columns).with_rows(variants.iter().zip(&times).enumerate().map(row))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;
    use sunda_record::{Decision, Fate};

    use super::*;
    use crate::fixtures;

    fn measured(label: &str, milliseconds: [f64; 6], output: &str) -> Measured {
        let times = milliseconds.map(|time| vec![time * 1e6]).to_vec();
        Measured {
            times,
            output: Some(output.into()),
            ..Measured::saved(fixtures::run(label, fixtures::compilation()))
        }
    }

    fn text(variants: &mut [Measured], is_each_site: bool) -> String {
        let mut document = Document::default();
        tell_apart(variants);
        describe(&mut document, variants, is_each_site, &Common::default());
        document.to_text(Default::default())
    }

    fn three_variants() -> [Measured; 3] {
        let mut roomy = measured("roomy", [5.0, 5.2, 5.1, 4.9, 5.0, 5.3], "43");
        let compilation = &mut roomy.run.record.compilations[0];
        (compilation.sites[3].decision, compilation.allocations[1].fate) = (Decision::Inlined, Fate::Removed);
        (compilation.sites[3].reason, compilation.sites[3].measure) = ("worth it".into(), None);
        compilation.nodes_final += 20;
        let first = measured("default", [10.0, 11.0, 10.5, 10.2, 12.0, 10.1], "42");
        [first, measured("default", [10.9, 11.0, 11.5, 10.4, 12.5, 11.1], "42"), roomy]
    }

    #[test]
    fn only_real_gaps_and_differing_decisions_are_reported() {
        expect![[r#"
            6 runs each
              rank  variant      median  97% interval  ratio         allocated  compiling  peak nodes   code  deopts  output
                 2  default     10.3 ms  10.0–12.0 ms                      0 B    9.00 µs          55  640 B       1  same
                 2  default #2  11.1 ms  10.4–12.5 ms  within noise        0 B    9.00 µs          55  640 B       1  same
                 1  roomy       5.05 ms  4.90–5.30 ms  2.05x faster        0 B    9.00 µs          55  640 B       1  DIFFERS

            Decisions that differ
                  under                outcome
              new Extent at Shape::area line 20
                  roomy                removed
                  default, default #2  kept
              Shape::scale at Shape::area line 19
                  roomy                inlined
                  default, default #2  refused: over the node budget (120; NodeBudget 100)"#]].assert_eq(&text(&mut three_variants(), false));
    }

    #[test]
    fn each_site_is_set_against_the_first_variant() {
        let mut variants = three_variants();
        let outlined = each_site::variants(&variants[0].run, None, 2);
        variants[1..].iter_mut().zip(outlined).for_each(|(measured, variant)| measured.run.variant = variant);
        expect![[r#"
            6 runs each
              variant   median  97% interval  allocated  compiling  peak nodes   code  deopts  output
              default  10.3 ms  10.0–12.0 ms        0 B    9.00 µs          55  640 B       1  same

            What each inline is worth: the change when that one call is outlined
              rank  outlined call                          time  ratio         allocated  caller's nodes  output
                 1  Shape::area at Main::main line 13            within noise        0 B              +0  same
                 2  Math::abs at Shape::area line 11   -5.30 ms  2.05x faster        0 B             +20  DIFFERS"#]]
        .assert_eq(&text(&mut variants, true));
    }
}
