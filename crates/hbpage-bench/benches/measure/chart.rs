//! The chart of a page's cost against its depth, on logarithmic axes.

use crate::report::{Unit, grouped};

const WIDTH: f64 = 800.0;
const HEIGHT: f64 = 400.0;
const LEFT: f64 = 64.0;
const RIGHT: f64 = 540.0;
const TOP: f64 = 48.0;
const BOTTOM: f64 = 344.0;
const LABEL_HEIGHT: f64 = 18.0;
/// With no background of its own, the chart uses mid-tones that stand out on white and on black.
const INK: &str = "#747e8a";

pub struct Series {
    pub name: &'static str,
    pub colour: &'static str,
    /// A peer's line is dashed, so that colour is not the only cue.
    pub peer: bool,
    /// One for each depth.
    pub seconds: Vec<f64>,
}

pub fn svg(depths: &[u64], series: &[Series]) -> String {
    let decades = || {
        series
            .iter()
            .flat_map(|series| &series.seconds)
            .map(|seconds| seconds.log10())
    };
    let low = decades().fold(f64::MAX, f64::min).floor();
    let high = decades().fold(f64::MIN, f64::max).ceil();
    let y = |seconds: f64| BOTTOM - (seconds.log10() - low) / (high - low) * (BOTTOM - TOP);
    let (first, last) = (depths[0] as f64, depths[depths.len() - 1] as f64);
    let x = |depth: u64| LEFT + (depth as f64 / first).log(last / first) * (RIGHT - LEFT);

    let title = "Time to fetch one page of 20 rows, by its depth";
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" height="{HEIGHT}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="{INK}">"#
        ),
        format!("<title>{title}</title>"),
        text(LEFT, 24.0, r#"font-size="16" font-weight="600""#, title),
        text(
            (LEFT + RIGHT) / 2.0,
            HEIGHT - 10.0,
            r#"text-anchor="middle""#,
            "rows before the page (both axes are logarithmic)",
        ),
    ];
    for decade in low as i32..=high as i32 {
        let level = y(10_f64.powi(decade));
        let label = match decade {
            ..0 => format!("{} ms", 10_f64.powi(decade + 3)),
            _ => format!("{} s", 10_f64.powi(decade)),
        };
        parts.push(format!(
            r#"<path d="M{LEFT} {level:.1}H{RIGHT}" stroke="{INK}" stroke-opacity="0.3"/>"#
        ));
        parts.push(text(
            LEFT - 10.0,
            level + 4.0,
            r#"text-anchor="end""#,
            &label,
        ));
    }
    for &depth in depths {
        parts.push(text(
            x(depth),
            BOTTOM + 22.0,
            r#"text-anchor="middle""#,
            &grouped(depth),
        ));
    }

    let end = |series: &Series| series.seconds[depths.len() - 1];
    let mut slowest_first: Vec<&Series> = series.iter().collect();
    slowest_first.sort_by(|a, b| end(b).total_cmp(&end(a)));
    let mut label_level = f64::MIN;
    for series in slowest_first {
        let Series { name, colour, .. } = series;
        let mut points = Vec::new();
        for (&depth, &seconds) in depths.iter().zip(&series.seconds) {
            let (x, y) = (x(depth), y(seconds));
            points.push(format!("{x:.1},{y:.1}"));
            parts.push(format!(
                r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.5" fill="{colour}"/>"#
            ));
        }
        let dashes = if series.peer { "6 4" } else { "none" };
        parts.push(format!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2.5" stroke-dasharray="{dashes}"/>"#,
            points.join(" ")
        ));
        label_level = (y(end(series)) + 4.0).max(label_level + LABEL_HEIGHT);
        let label = format!("{name}: {}", Unit::Seconds.show(end(series)));
        parts.push(text(
            RIGHT + 12.0,
            label_level,
            &format!(r#"fill="{colour}" font-weight="600""#),
            &label,
        ));
    }
    parts.join("\n") + "\n</svg>\n"
}

fn text(x: f64, y: f64, attributes: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{words}</text>"#)
}
