//! The report's charts, as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;
use sunda_record::Step;

use crate::compare::Estimate;
use crate::growth;
use crate::selection::Chosen;
use crate::wording::{self, printable};

/// Colours that stay apart for colour-blind readers.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(90, 90, 90),
];
const ALARM: RGBColor = RGBColor(200, 40, 30);
const GRID: RGBColor = RGBColor(232, 234, 238);
const FONT: (&str, u32) = ("sans-serif", 15);
/// In pixels.
const GROWTH_SIZE: (u32, u32) = (440, 270);
const BARS_WIDTH: u32 = 1000;
const BAR_HEIGHT: u32 = 34;
const AXIS_HEIGHT: u32 = 42;
const LETTER_WIDTH: u32 = 7;
/// An axis reaches this far beyond its greatest value.
const HEADROOM: f64 = 1.12;

type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

fn colour(series: usize) -> RGBColor {
    COLOURS[series % COLOURS.len()]
}

/// A series' colour as CSS, for legends.
pub fn css_colour(series: usize) -> String {
    let RGBColor(red, green, blue) = colour(series);
    format!("rgb({red} {green} {blue})")
}

fn axis_label(number: &f64) -> String {
    if number.fract() == 0.0 { wording::count(*number as u64) } else { wording::rounded(*number) }
}

fn svg(size: (u32, u32), draw: impl FnOnce(DrawingArea<SVGBackend<'_>, Shift>) -> Drawn) -> String {
    let mut text = String::new();
    draw(SVGBackend::with_string(&mut text, size).into_drawing_area()).expect("drawing into a string does no I/O");
    text
}

/// A bar for each variant's median, with its interval.
pub fn times(variants: &[(String, Estimate)]) -> String {
    let longest = variants.iter().map(|(_, time)| time.high).fold(1e-3, f64::max);
    let (unit, size) = wording::time_unit(longest);
    let letters = variants.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0) as u32;
    let last = variants.len() as i32 - 1;
    svg((BARS_WIDTH, variants.len() as u32 * BAR_HEIGHT + AXIS_HEIGHT + 20), |area| {
        let mut chart = ChartBuilder::on(&area)
            .margin(10)
            .x_label_area_size(AXIS_HEIGHT)
            .y_label_area_size((letters * LETTER_WIDTH + 20).min(BARS_WIDTH / 2))
            .build_cartesian_2d(0.0..longest / size * HEADROOM, -0.5..f64::from(last) + 0.5)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh().y_labels(0).bold_line_style(GRID).max_light_lines(0).label_style(FONT);
        mesh.x_label_formatter(&axis_label).x_desc(format!("median and its interval, in {unit}")).draw()?;
        for (position, (label, time)) in variants.iter().enumerate() {
            let row = f64::from(last - position as i32);
            let [low, median, high] = [time.low, time.median, time.high].map(|time| time / size);
            chart.draw_series([Rectangle::new(
                [(0.0, row - 0.32), (median, row + 0.32)],
                colour(position).mix(0.7).filled(),
            )])?;
            chart.draw_series([ErrorBar::new_horizontal(row, low, median, high, BLACK.filled(), 8)])?;
            let write = |text: String, x, offset, side| {
                let anchor = plotters::style::text_anchor::Pos::new(side, plotters::style::text_anchor::VPos::Center);
                let (x, y) = chart.backend_coord(&(x, row));
                area.draw(&Text::new(text, (x + offset, y), TextStyle::from(FONT).pos(anchor)))
            };
            write(printable(label), 0.0, -8, plotters::style::text_anchor::HPos::Right)?;
            write(wording::time(time.median), high, 10, plotters::style::text_anchor::HPos::Left)?;
        }
        Ok(())
    })
}

/// What a chart of growth shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    /// What each policy counts, by step, against its budget.
    Charged,
    /// Live nodes by step, and fainter those created.
    Nodes,
    /// Live nodes by time, with a mark at the end of each phase.
    Timeline,
}

/// A line for each compilation, with a cross at its first refusal for want of budget.
pub fn growth(compilations: &[Chosen<'_>], quantity: Quantity) -> String {
    let point = |(position, step): (usize, &Step)| match quantity {
        Quantity::Charged => (position as f64, step.budget_spent as f64),
        Quantity::Nodes => (position as f64, step.nodes_live as f64),
        Quantity::Timeline => (step.elapsed_ns as f64 / 1e6, step.nodes_live as f64),
    };
    let line = |chosen: &Chosen<'_>| chosen.compilation.steps.iter().enumerate().map(point).collect::<Vec<_>>();
    let created = |chosen: &Chosen<'_>| {
        let steps = chosen.compilation.steps.iter().enumerate().filter(|_| quantity == Quantity::Nodes);
        steps.map(|(position, step)| (position as f64, step.nodes_created as f64)).collect::<Vec<_>>()
    };
    let budget = |chosen: &Chosen<'_>| {
        chosen.compilation.node_budget.filter(|_| quantity == Quantity::Charged).map(|it| it as f64)
    };
    let extent =
        compilations.iter().flat_map(|it| [line(it), created(it), vec![(0.0, budget(it).unwrap_or(1.0))]].concat());
    let (right, top) = extent.fold((0.0, 0.0), |(right, top), (x, y)| (x.max(right), y.max(top)));
    let right = if right > 0.0 { right } else { 1.0 };

    svg(GROWTH_SIZE, |area| {
        let mut chart = ChartBuilder::on(&area)
            .margin(10)
            .margin_right(20)
            .x_label_area_size(AXIS_HEIGHT)
            .y_label_area_size(52)
            .build_cartesian_2d(0.0..right * 1.02, 0.0..top.max(1.0) * HEADROOM)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(6).y_labels(6).bold_line_style(GRID).max_light_lines(0).label_style(FONT);
        mesh.x_label_formatter(&axis_label).y_label_formatter(&axis_label);
        mesh.x_desc(if quantity == Quantity::Timeline { "milliseconds" } else { "inlines and phases" }).draw()?;
        for (series, chosen) in compilations.iter().enumerate() {
            let (colour, points) = (colour(series), line(chosen));
            if let Some(budget) = budget(chosen) {
                chart.draw_series(DashedLineSeries::new([(0.0, budget), (right, budget)], 6, 4, colour.into()))?;
            }
            chart.draw_series(LineSeries::new(created(chosen), colour.mix(0.35).stroke_width(2)))?;
            chart.draw_series(LineSeries::new(points.clone(), colour.stroke_width(2)))?;
            let phases = points.iter().zip(&chosen.compilation.steps).filter(|(_, step)| step.site.is_none());
            chart.draw_series(phases.map(|(&point, _)| Circle::new(point, 3, colour.filled())))?;
            let refusal = growth::first_refusal(chosen.compilation).map(|step| points[step]);
            chart.draw_series(refusal.map(|point| Cross::new(point, 6, ALARM.stroke_width(3))))?;
        }
        Ok(())
    })
}
