//! Reports in a real browser, and the live view in a real terminal.

use std::{fs, io};

use flate2::read::GzDecoder;
use iogauge_rigs::{Browser, Terminal};
use serde_json::{Value, json};

use crate::diagnose::write_iostat_log;
use crate::support::*;

/// JavaScript that lists the titles of the charts. A chart without axes or data is listed as `BLANK`.
const DRAWN_CHART_TITLES: &str = "[...document.querySelectorAll('figure')].map((figure) =>
    figure.querySelector('.xtick') && figure.querySelector('.point, .js-line, .hm image') ? figure.querySelector('h3').textContent : 'BLANK').join('|')";
const CHARTS_OF_A_RUN: &str = "IOPS over time|Throughput over time|Latency over time|Latency heat map|Latency by percentile|CPU per core";
/// A run of less than three seconds has no charts over time.
const CHARTS_OF_A_SHORT_RUN: &str = "Latency by percentile";
/// JavaScript that names the parts of a page from the top down, and says where its chart ends.
const SHAPE: &str = "({
    parts: [...document.querySelector('main').children].map((part) =>
        part.matches('details:not([open])') ? 'folded' : part.id || part.classList[0]),
    answer: document.querySelector('.answer p').textContent,
    bottom: (document.querySelector('#answer-chart') ?? document.querySelector('.answer')).getBoundingClientRect().bottom,
})";
const ORDER_OF_PARTS: [&str; 8] =
    ["answer", "figures", "answer-chart", "evidence", "next-steps", "warnings", "notes", "folded"];
const MAX_ANSWER_CHARS: usize = 170;

/// Opens a page at 1280 by 900 and asserts its shape, and then narrows the window to a phone's.
#[track_caller]
fn assert_shape(browser: &mut Browser, sandbox: &Sandbox, file: &str, has_chart: bool) {
    assert!(sandbox.read(file).len() <= 3_000_000);
    let is_ready = format!(
        "location.pathname.endsWith({}) && document.readyState === 'complete'
            && (document.body.dataset.drawn === 'true' || !document.scripts.length)",
        json!(file)
    );
    browser.open(&sandbox.path(file), 1280, &is_ready).unwrap();
    let shape = browser.evaluate(SHAPE).unwrap();
    let parts = shape["parts"].as_array().unwrap();
    let rank = |part: &Value| ORDER_OF_PARTS.iter().position(|name| part == name).expect(file);
    assert!(parts[0] == "answer" && parts.iter().map(rank).is_sorted(), "{file}: {shape}");
    assert!(parts.contains(&json!("next-steps")), "{file}: {shape}");
    assert_eq!(parts.contains(&json!("answer-chart")), has_chart, "{file}: {shape}");
    assert!(number_at(&shape, "/bottom") <= 900.0, "{file}: {shape}");
    let answer = shape["answer"].as_str().unwrap();
    assert!(answer.chars().count() <= MAX_ANSWER_CHARS, "{file}: {answer}");
    let drawn = browser.evaluate(DRAWN_CHART_TITLES).unwrap();
    assert!(drawn != "BLANK" && (drawn != "") == has_chart, "{file}: {drawn}");

    let phone = json!({ "width": 390, "height": 900, "deviceScaleFactor": 1, "mobile": false });
    browser.call("Emulation.setDeviceMetricsOverride", phone).unwrap();
    assert_fits_and_is_inert(browser, file);
}

#[track_caller]
fn assert_fits_and_is_inert(browser: &mut Browser, file: &str) {
    // A chart follows the width of the window a moment later.
    let fits = "document.documentElement.scrollWidth <= innerWidth";
    wait_until(|| browser.evaluate(fits).unwrap() == true);
    let markup = "document.querySelectorAll('img, a[href], svg a').length";
    assert_eq!(browser.evaluate(markup).unwrap(), 0, "{file}");
    assert_eq!(browser.problems, [""; 0], "{file}");
}

/// Asserts the shape of a page, unfolds it, and returns the titles of all its charts.
#[track_caller]
pub fn drawn_charts(browser: &mut Browser, sandbox: &Sandbox, file: &str) -> String {
    assert_shape(browser, sandbox, file, true);
    browser
        .evaluate("document.querySelectorAll('details').forEach((it) => it.open = true)")
        .unwrap();
    let is_drawn = "!document.querySelector('#more-charts:not([data-drawn])')";
    wait_until(|| browser.evaluate(is_drawn).unwrap() == true);
    assert_fits_and_is_inert(browser, file);
    let titles = browser.evaluate(DRAWN_CHART_TITLES).unwrap().as_str().unwrap().to_owned();
    assert!(!titles.contains("BLANK"), "{file}: {titles}");
    titles
}

#[track_caller]
pub fn assert_drawn(browser: &mut Browser, sandbox: &Sandbox, file: &str, charts: &str) {
    assert_eq!(drawn_charts(browser, sandbox, file), charts);
}

/// Copies a result that a release saved into the sandbox, as `saved.json`.
fn unpack_result(sandbox: &Sandbox, fixture: &str) {
    let bytes =
        fs::read(format!("{}/tests/fixtures/{fixture}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    if fixture.ends_with(".gz") {
        sandbox.write("saved.json", io::read_to_string(GzDecoder::new(&bytes[..])).unwrap());
    } else {
        sandbox.write("saved.json", bytes);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn every_kind_of_report_has_one_shape_and_draws_its_charts_offline() {
    let sandbox = Sandbox::new();
    let browser = &mut Browser::start().unwrap();
    assert_pages_of_runs(browser, &sandbox);
    assert_pages_of_studies(browser, &sandbox);
    assert_other_pages(browser, &sandbox);
}

fn assert_pages_of_runs(browser: &mut Browser, sandbox: &Sandbox) {
    sandbox.stalled_result();
    let event_text = CODE_LIKE_TEXT.replace('"', "\"\"").replace('␣', " ");
    sandbox.write("e.csv", format!("2026-03-04T12:00:01Z,\"{event_text}\""));
    sandbox.run("report stalled.json --events e.csv --out run.html").exits(0);
    assert_drawn(browser, sandbox, "run.html", &format!("Latency over time|{CHARTS_OF_A_RUN}"));
    let legend = browser.evaluate("document.querySelector('.legend').textContent").unwrap();
    assert_contains(legend.as_str().unwrap(), &["objective p99<10s", "warm-up", "stall", "event"]);

    // Printing unfolds all but the further charts, and only for as long as it lasts.
    let print = "const sections = [...document.querySelectorAll('details')];
        sections.forEach((it) => it.open = false);
        ['beforeprint', 'afterprint'].map((name) => {
            dispatchEvent(new Event(name));
            return sections.filter((it) => !it.open).length === (name === 'beforeprint' ? 1 : sections.length);
        })";
    assert_eq!(browser.evaluate(print).unwrap(), json!([true, true]));

    sandbox.measure("run t --size 8MiB --read 0 --depth 1 --flush 1 --warmup 0 --duration 3");
    sandbox.run("report stalled.json latest --out both.html").exits(0);
    let overview = "Each figure against its objective|IOPS of each run|Throughput of each run";
    assert_drawn(browser, sandbox, "both.html", &format!("{overview}|{CHARTS_OF_A_RUN}"));
    let pick = "const runs = document.querySelector('select'); runs.selectedIndex = 1; runs.dispatchEvent(new Event('change', { bubbles: true }))";
    browser.evaluate(pick).unwrap();
    wait_until(|| {
        let drawn = browser.evaluate(DRAWN_CHART_TITLES).unwrap().to_string();
        drawn.contains("over time: commit") && !drawn.contains("BLANK")
    });

    let quick = sandbox.run("quick t --budget 4s --size 16MiB").exits(0);
    let page = quick.stderr.lines().find_map(|line| line.strip_prefix("Report: ")).unwrap();
    let charts = drawn_charts(browser, sandbox, page);
    assert_contains(&charts, &["published needs|IOPS of each run|Throughput of each run|"]);
}

fn assert_pages_of_studies(browser: &mut Browser, sandbox: &Sandbox) {
    for (label, repeat) in [("older", 1), ("old", 1), ("new", 2)] {
        sandbox.run(&format!("sweep t {SHORT_RUN} --vary depth=1,4 --vary read=0,100 --repeat {repeat} --label {label} --tag k={CODE_LIKE_TEXT} --out sweep.html")).exits(0);
    }
    let charts = format!("IOPS by depth, read|IOPS as a heat map|{CHARTS_OF_A_SHORT_RUN}");
    assert_drawn(browser, sandbox, "sweep.html", &charts);
    // This table has only one line of cells, so it gets no heat map.
    sandbox.run("report old --by k,depth --out by.html").exits(0);
    assert_drawn(browser, sandbox, "by.html", &format!("IOPS by k, depth|{CHARTS_OF_A_SHORT_RUN}"));
    sandbox.run("capacity t --size 8MiB --slo p99<1s --budget 6s --out capacity.html");
    let charts = drawn_charts(browser, sandbox, "capacity.html");
    assert!(charts.starts_with("Latency against load|"), "{charts}");
    sandbox.run("history --test sweep --out trend.html").exits(0);
    assert_drawn(browser, sandbox, "trend.html", "IOPS of each run|Latency of each run");

    let readings = (0..20).map(|hour| format!("2026-01-05 {hour}:00,{}\n", 40 + hour % 3));
    sandbox.write("log", format!("time,cpu\n{}", String::from_iter(readings)));
    sandbox.run("compare log log --out logs.html").exits(0);
    assert_drawn(browser, sandbox, "logs.html", "The change in each figure of cpu|cpu over time");
    sandbox.run("compare stalled.json stalled.json --out compare.html").exits(0);
    let title = "The change in each figure of Random mixed I/O, 4 KiB, queue depth 16";
    assert_drawn(browser, sandbox, "compare.html", title);
}

fn assert_other_pages(browser: &mut Browser, sandbox: &Sandbox) {
    let saved_results = [
        ("v1/results/tree.json.gz", true),
        ("v1/results/orders.json", true),
        ("v1/results/task.json", true),
        ("v1/results/imported.json", true),
        ("v1-0.2.0/results/hosts.json.gz", true),
        ("v1-0.2.0/results/xray.json.gz", true),
        ("v1-0.2.0/results/watch.json.gz", true),
        ("v1-0.2.0/results/pivot.json.gz", true),
        ("v1-0.2.0/results/verify-lost.json.gz", true),
    ];
    for (number, (fixture, has_chart)) in saved_results.into_iter().enumerate() {
        unpack_result(sandbox, fixture);
        sandbox.run(&format!("report saved.json --out saved-{number}.html")).exits(0);
        assert_shape(browser, sandbox, &format!("saved-{number}.html"), has_chart);
    }
    write_iostat_log(sandbox, "iostat");
    sandbox.write("cluster.csv", CLUSTER_LOG);
    let commands = [
        ("cost --size 1TiB --iops 8000", true),
        ("diagnose --from iostat", true),
        ("history", false),
        ("report --events cluster.csv --date-order mdy", false),
    ];
    for (number, (command, has_chart)) in commands.into_iter().enumerate() {
        sandbox.run(&format!("{command} --out other-{number}.html")).exits(0);
        assert_shape(browser, sandbox, &format!("other-{number}.html"), has_chart);
    }
}

#[test]
#[ignore = "needs tmux"]
fn the_live_view_survives_a_resize_and_leaves_the_terminal_as_it_was() {
    let sandbox = Sandbox::new();
    let terminal = Terminal::open(&sandbox.path("")).unwrap();
    let line = format!(
        "stty -g > before; {} run --engine null --rate 900 --warmup 1 --duration 5m --results results",
        sandbox.binary.display()
    );
    terminal.tmux(&["send-keys", &line, "Enter"]).unwrap();
    let shows = |words: &[&str]| {
        words.iter().all(|word| terminal.screen().unwrap().matches(word).count() == 1)
    };
    let view = ["measuring", "IOPS, 3.", "mean latency", "FAIL reached-device"];
    wait_until(|| shows(&view) && terminal.screen().unwrap().contains('█'));
    for (width, height) in [("44", "20"), ("120", "40")] {
        terminal.tmux(&["resize-window", "-x", width, "-y", height]).unwrap();
        let fits = |line: &str| {
            line.starts_with("measuring")
                && line.chars().count() + 1 == width.parse::<usize>().unwrap()
        };
        wait_until(|| shows(&view) && terminal.screen().unwrap().lines().any(fits));
    }
    terminal.tmux(&["send-keys", "C-c"]).unwrap();
    wait_until(|| shows(&["was interrupted", "Saved as"]));
    terminal
        .tmux(&["send-keys", "echo exit=$?; stty -g | cmp - before && echo same-$((1+1))", "Enter"])
        .unwrap();
    wait_until(|| shows(&["exit=130", "same-2"]));
    assert!(!terminal.screen().unwrap().contains(['█', '━']));
    assert_eq!(
        terminal
            .tmux(&["display-message", "-p", "#{cursor_flag} #{alternate_on} #{wrap_flag}"])
            .unwrap(),
        "1 0 1"
    );
}
