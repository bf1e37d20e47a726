//! The results as one chart: for each target, a bar as long as the margin by which it was met.

use super::report::Line;

const WIDTH: usize = 880;
const ROW_HEIGHT: usize = 22;
const TOP: usize = 56;
const LABELS_END: f64 = 430.0;
const TARGET_X: f64 = 560.0;
/// The scale is logarithmic, so that twice and half the target have bars of one length.
const PIXELS_PER_DOUBLING: f64 = 55.0;
const MAX_DOUBLINGS: f64 = 2.0;
const TICKS: [(f64, &str); 5] =
    [(0.25, "≤ ¼×"), (0.5, "½×"), (1.0, "target"), (2.0, "2×"), (4.0, "≥ 4×")];

/// The chart paints its own background, because a page's theme need not be the reader's system's.
const STYLE: &str = "\
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --rule: #d1d9e0; --met: #0969da; --missed: #bc4c00 }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --rule: #3d444d; --met: #4493f8; --missed: #f0883e }
}
text { font: 12px system-ui, sans-serif; fill: var(--ink) }
line { stroke: var(--rule) }
line.target { stroke: var(--ink) }
.title { font-size: 14px; font-weight: 600 }
.paper { fill: var(--paper) }
.faint { fill: var(--faint) }
.met { fill: var(--met) }
.missed { fill: var(--missed) }";

pub fn svg(lines: &[Line]) -> String {
    let bars = lines.iter().filter(|line| line.target.is_some()).zip((TOP..).step_by(ROW_HEIGHT));
    let bars: Vec<String> = bars.filter_map(|(line, top)| bar(line, top)).collect();
    let bottom = TOP + bars.len() * ROW_HEIGHT;
    let ticks = TICKS.map(|(margin, label)| {
        let (x, class) = (position(margin), if margin == 1.0 { "target" } else { "faint" });
        format!(
            r#"<line class="{class}" x1="{x}" x2="{x}" y1="{TOP}" y2="{bottom}"/><text class="{class}" x="{x}" y="{}" text-anchor="middle">{label}</text>"#,
            TOP - 8
        )
    });
    let title = "Each result against its target: a bar to the right beats it, and one to the left misses it";
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}" role="img">
<title>{title}</title>
<style>
{STYLE}
</style>
<rect class="paper" width="100%" height="100%" rx="6"/>
<text class="title" x="16" y="24">{title}</text>
{ticks}
{bars}
</svg>
"#,
        height = bottom + 12,
        ticks = ticks.join("\n"),
        bars = bars.join("\n"),
    )
}

fn bar(line: &Line, top: usize) -> Option<String> {
    let (margin, target) = (line.margin()?, line.target?);
    let (end, baseline) = (position(margin), top + 15);
    let (x, width) = (end.min(TARGET_X), (end - TARGET_X).abs().max(1.0));
    let class = if margin >= 1.0 { "met" } else { "missed" };
    let work = line.work.replace('`', "");
    let peer = match line.peer.trim_start_matches("at ") {
        "" => String::new(),
        peer => format!(" vs {peer}"),
    };
    Some(format!(
        r#"<text x="{LABELS_END}" y="{baseline}" text-anchor="end">{work}<tspan class="faint">{peer}</tspan></text><rect class="{class}" x="{x:.1}" y="{y}" width="{width:.1}" height="14"/><text x="{results_x}" y="{baseline}">{result}<tspan class="faint"> (target {target})</tspan></text>"#,
        y = top + 4,
        results_x = position(f64::MAX) + 20.0,
        result = line.result(),
    ))
}

fn position(margin: f64) -> f64 {
    TARGET_X + margin.log2().clamp(-MAX_DOUBLINGS, MAX_DOUBLINGS) * PIXELS_PER_DOUBLING
}

#[cfg(test)]
mod tests {
    use super::super::report::Target::{AtLeast, AtMost};
    use super::*;

    #[test]
    fn a_win_points_right_and_a_miss_left_whichever_way_the_target_runs() {
        let chart = svg(&[
            Line::amount("Rate", 20.0, "", AtLeast(10.0)),
            Line::figure("Unjudged", 1.0, ""),
            Line::amount("Time", 20.0, "", AtMost(10.0)),
        ]);

        assert!(chart.contains(r#"class="met" x="560.0" y="60" width="55.0""#), "{chart}");
        assert!(chart.contains(r#"class="missed" x="505.0" y="82" width="55.0""#), "{chart}");
        assert!(!chart.contains("Unjudged"));
    }
}
