//! A comparison in JMH's result format, so that the tools which read JMH's results read these.
//!
//! The fields mean what they mean there: `score` is the mean of all iterations and `scoreError` the half-width of its
//! 99.9% interval. The median that the table shows is in the secondary metric `sunda.median`.

use serde_json::{Map, Value, json};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, OrderStatistics, Statistics};

use super::Totals;
use super::measure::Measured;
use crate::arguments::Compare;
use crate::session::Session;

/// The release of JMH whose format this is.
const FORMAT_VERSION: &str = "1.37";
const CONFIDENCE: f64 = 0.999;
const PERCENTILES: [f64; 10] = [0.0, 50.0, 90.0, 95.0, 99.0, 99.9, 99.99, 99.999, 99.9999, 100.0];

pub fn results(session: &Session, flags: &Compare, variants: &[Measured]) -> Value {
    variants.iter().map(|variant| result(session, flags, variant)).collect()
}

fn result(session: &Session, flags: &Compare, measured: &Measured) -> Value {
    let (variant, launch, is_bench) = (&measured.run.variant, session.launch.as_ref(), flags.bench.is_some());
    let (unit, nanoseconds) = if is_bench { ("ns/op", 1.0) } else { ("ms/op", 1e6) };
    let times: Vec<Vec<f64>> =
        measured.times.iter().map(|fork| fork.iter().map(|time| time / nanoseconds).collect()).collect();
    let mut secondary = Map::new();
    let mut add = |name: &str, value: f64, unit| secondary.insert(name.into(), metric(&[vec![value]], unit));
    add("sunda.median", measured.time().median / nanoseconds, unit);
    if let Some(bytes) = measured.allocated() {
        add("gc.alloc.rate.norm", bytes, "B/op");
    }
    if let Some(totals) = measured.record().map(Totals::of) {
        add("sunda.compile.time", totals.compile_ns / 1e6, "ms");
        add("sunda.nodes.peak", totals.peak_nodes as f64, "nodes");
        add("sunda.code.size", totals.code_bytes, "B");
        add("sunda.deoptimizations", totals.deoptimizations as f64, "counts");
    }
    let options =
        launch.map_or_else(|| measured.run.record.command.clone(), |it| [&it.options[..], &variant.options].concat());
    let duration = if is_bench { format!("{} ms", flags.iteration_ms) } else { "single-shot".into() };
    let java_version = launch.map_or("", |launch| &launch.java_version);
    json!({
        "jmhVersion": FORMAT_VERSION,
        "benchmark": if is_bench { session.name.replace("::", ".") } else { format!("{}.main", session.name) },
        "mode": if is_bench { "avgt" } else { "ss" },
        "threads": 1,
        "forks": times.len(),
        "jvm": launch.map(|launch| launch.executable(variant).display().to_string()).unwrap_or_default(),
        "jvmArgs": options,
        "jdkVersion": java_version,
        "vmName": if variant.is_hotspot { "HotSpot" } else { "Sunda" },
        "vmVersion": if variant.is_hotspot { java_version } else { env!("CARGO_PKG_VERSION") },
        "warmupIterations": if is_bench { flags.warmup } else { 0 },
        "warmupTime": duration,
        "warmupBatchSize": 1,
        "measurementIterations": times[0].len(),
        "measurementTime": duration,
        "measurementBatchSize": 1,
        "params": { "variant": variant.label },
        "primaryMetric": metric(&times, unit),
        "secondaryMetrics": secondary,
    })
}

fn metric(forks: &[Vec<f64>], unit: &str) -> Value {
    let samples = forks.concat();
    let (count, mean) = (samples.len() as f64, samples.iter().mean());
    let spread = StudentsT::new(0.0, 1.0, count - 1.0).ok().filter(|_| samples.len() > 2);
    let error = spread.map(|t| t.inverse_cdf(CONFIDENCE.midpoint(1.0)) * samples.iter().std_dev() / count.sqrt());
    let number = |number: Option<f64>| number.map_or(json!("NaN"), Value::from);
    let mut data = Data::new(samples);
    let percentile = |rank: f64| (format!("{rank:?}"), data.quantile(rank / 100.0).into());
    json!({
        "score": mean,
        "scoreError": number(error),
        "scoreConfidence": [number(error.map(|error| mean - error)), number(error.map(|error| mean + error))],
        "scorePercentiles": Map::from_iter(PERCENTILES.map(percentile)),
        "scoreUnit": unit,
        "rawData": forks,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_is_that_of_students_t() {
        let five = metric(&[vec![1.0, 2.0, 3.0], vec![4.0, 5.0]], "ns/op");
        assert_eq!((&five["score"], &five["scorePercentiles"]["50.0"]), (&json!(3.0), &json!(3.0)));
        // The 99.95th percentile of t with four degrees of freedom is 8.610.
        assert!((five["scoreError"].as_f64().unwrap() - 8.610 * 0.5_f64.sqrt()).abs() < 0.001);
        assert_eq!(metric(&[vec![1.0]], "B")["scoreError"], "NaN");
    }
}
