//! Sweeps and their tables.

use iogauge_core::Refusal;
use iogauge_core::judge::{Outcome, Run, Study};
use iogauge_core::schema::v1::result::Judgement::{Equivalent, Worse};
use iogauge_core::schema::v1::result::{NoSweetSpot, Status, Sweep, Table};
use iogauge_core::workload::{Axis, Overrides};
use iogauge_engine::sim::{DiskModel, SimRunner};
use iogauge_study::{Metric, Pivot, SweepMatrix, TableBuilder};

use crate::support::{assert_near, disk, outcome_of, parse_workload, run_test, run_with_iops};

fn matrix(keys: &str, vary_flags: &[&str]) -> Result<SweepMatrix, Refusal> {
    let axes = vary_flags.iter().map(|flag| Axis::from_flag(flag).unwrap()).collect();
    SweepMatrix::new(&parse_workload(keys), &Overrides::default(), axes)
}

/// Sweeps a stripe. Each of its disks works on 8 operations of 16 ms at once, which is 500 IOPS.
fn sweep(keys: &str, vary_flags: &[&str]) -> Table {
    let matrix = matrix(&format!("warmup = 1; duration = 5; {keys}"), vary_flags).unwrap();
    let mut runs = Vec::new();
    for (index, combination) in matrix.combinations.iter().enumerate() {
        let labels = matrix.labels(index);
        let stripe_members = labels.get("disks").map_or(1, |disks| disks.parse().unwrap());
        let mut runner = SimRunner::new([DiskModel { stripe_members, ..disk(8, 16.0) }]);
        for seed in 0..5 {
            let run = run_test(&mut runner, &combination.tests[0], seed);
            let varied = labels.keys().cloned().collect();
            runs.push(Run { labels: labels.clone(), varied, ..run });
        }
    }
    let axes: Vec<String> = matrix.axes.iter().map(|axis| axis.name.clone()).collect();
    let combinations = matrix.combinations.iter().map(|it| it.values.clone()).collect();
    let study = Study::Sweep(Sweep { axes: axes.clone(), combinations, ..Sweep::default() });
    let builder = TableBuilder { axes, margin_pct: 5.0, metric: None, pivot: None };
    builder.tables(&Outcome { study, ..outcome_of(runs) }).unwrap().remove(0)
}

#[test]
fn the_sweet_spot_is_the_smallest_setting_that_is_as_good_as_the_best() {
    let table = sweep("", &["depth=64,2,7,16,8"]);
    assert_eq!(table.rows[table.sweet_spot.unwrap()].values, ["8"]);
    let verdicts: Vec<_> =
        table.rows.iter().map(|row| row.change.map(|change| change.verdict)).collect();
    assert_eq!(verdicts, [None, Some(Worse), Some(Worse), Some(Equivalent), Some(Equivalent)]);
}

#[test]
fn the_sweet_spot_meets_the_objectives() {
    // Depth 64 has the most IOPS, but its operations wait for 128 ms.
    let table = sweep("slo = 'p99<50ms'", &["depth=2,4,64"]);
    assert_eq!(table.rows[2].missed_objectives, ["p99<50ms"]);
    assert_eq!(table.rows[table.sweet_spot.unwrap()].values, ["4"]);

    let table = sweep("slo = 'p99<1ms'", &["depth=2,4"]);
    assert_eq!((table.sweet_spot, table.no_sweet_spot), (None, Some(NoSweetSpot::NoneAcceptable)));
}

fn table_of_rates(rates: &[f64], noise: f64) -> Table {
    table_of_depths(runs_of_rates(rates, noise))
}

/// A sweep of depths whose runs scatter by up to `noise` around these rates.
fn runs_of_rates(rates: &[f64], noise: f64) -> Vec<Run> {
    let mut runs = Vec::new();
    for (round, offset) in [0.0, 1.0, -1.0, 0.5, -0.5].into_iter().enumerate() {
        for (index, rate) in rates.iter().enumerate() {
            let mut run = run_with_iops(rate * (1.0 + noise * offset), round * rates.len() + index);
            run.labels.insert("depth".into(), (1 << index).to_string());
            run.varied.push("depth".into());
            runs.push(run);
        }
    }
    runs
}

fn table_of_depths(runs: Vec<Run>) -> Table {
    let builder = TableBuilder {
        axes: vec!["depth".into()],
        margin_pct: 5.0,
        metric: Some(Metric::Iops),
        pivot: None,
    };
    builder.tables(&outcome_of(runs)).unwrap().remove(0)
}

#[test]
fn a_failed_run_does_not_make_a_worse_setting_the_sweet_spot() {
    let with_last_run_failed = |rates: &[f64]| {
        let mut runs = runs_of_rates(rates, 0.005);
        let last_run = runs.last_mut().unwrap();
        last_run.status = Status::Failed;
        last_run.error = Some("the host was lost".into());
        let table = table_of_depths(runs);
        (table.best, table.sweet_spot, table.no_sweet_spot)
    };
    assert_eq!(
        with_last_run_failed(&[200.0, 600.0]),
        (Some(1), None, Some(NoSweetSpot::BestRowFailed))
    );
    assert_eq!(with_last_run_failed(&[200.0, 600.0, 603.0]), (Some(1), Some(1), None));
    assert_eq!(with_last_run_failed(&[200.0, 600.0, 400.0]), (Some(1), Some(1), None));
}

#[test]
fn a_winner_by_luck_is_no_sweet_spot() {
    for noise in [0.005, 0.1] {
        let table = table_of_rates(&[949.0, 954.0, 942.0], noise);
        assert_eq!(
            (table.sweet_spot, table.no_sweet_spot),
            (None, Some(NoSweetSpot::NoDifference))
        );
    }
    let noisy = table_of_rates(&[300.0, 949.0, 954.0, 942.0], 0.1);
    assert_eq!(noisy.no_sweet_spot, Some(NoSweetSpot::SmallerUndecided));
    assert_eq!(table_of_rates(&[300.0, 949.0, 954.0, 942.0], 0.005).sweet_spot, Some(1));
}

/// Three runs for each system, number of users and patch. The patch halves system b at 100 users.
fn tagged_table(pivot: Option<Pivot>) -> Result<Table, Refusal> {
    let mut runs = Vec::new();
    for (system, speed) in [("b", 1.0), ("a", 7.0)] {
        for users in [60, 100, 20] {
            for patch in ["off", "on", "on", "off", "off", "on"] {
                let loss = if (system, users, patch) == ("b", 100, "on") { 0.5 } else { 1.0 };
                let mut run = run_with_iops(speed * f64::from(users) * loss, runs.len());
                let tags = [("system", system), ("users", &users.to_string()), ("patch", patch)];
                run.labels.extend(tags.map(|(key, value)| (key.to_owned(), value.to_owned())));
                runs.push(run);
            }
        }
    }
    let axes = ["system", "users", "patch"].map(String::from).to_vec();
    let builder = TableBuilder { axes, margin_pct: 5.0, metric: Some(Metric::Iops), pivot };
    Ok(builder.tables(&outcome_of(runs))?.remove(0))
}

#[test]
fn each_row_of_tags_has_its_own_baseline_and_numbers_sort_as_numbers() {
    for pivot in [None, Some(Pivot::default())] {
        let table = tagged_table(pivot).unwrap();
        let changes: Vec<String> = (table.rows.iter())
            .filter_map(|row| {
                Some(format!("{} {:.0}", row.values.join(" "), row.change?.change_pct))
            })
            .collect();
        assert_eq!(
            changes,
            ["b 20 on 0", "b 60 on 0", "b 100 on -50", "a 20 on 0", "a 60 on 0", "a 100 on 0"]
        );
        assert_eq!(table.sweet_spot, None);
    }
    let reversed = tagged_table(Some(Pivot { baseline: Some("on".into()) })).unwrap();
    assert_eq!(reversed.rows[4].change.unwrap().change_pct.round(), 100.0);
    let refusal = tagged_table(Some(Pivot { baseline: Some("of".into()) })).unwrap_err();
    assert!(refusal.fix.contains("off, on"), "{refusal}");
}

#[test]
fn a_stripe_that_scales_poorly_for_lack_of_queue_depth_says_so() {
    let low_depth = sweep("depth = 16", &["disks=1,2,3,4"]);
    assert!(low_depth.rows[3].efficiency_pct.unwrap() < 55.0);
    let warning = &low_depth.warnings[0];
    assert!(warning.contains("depth is the likely limit. A queue depth of 16"), "{warning}");

    let high_depth = sweep("depth = 256", &["disks=1,2,3,4"]);
    assert_near(high_depth.rows[3].iops, 2000.0, 0.05);
    assert!(high_depth.warnings.is_empty());
    assert_eq!(high_depth.sweet_spot, Some(3));
}

#[test]
fn a_sweep_of_a_paced_load_says_that_it_cannot_show_scaling() {
    let table = sweep("profile = '1s: 100 300'", &["disks=1,2"]);
    assert!(table.warnings.iter().any(|text| text.contains("add --rate none")), "{table:?}");
}

#[test]
fn the_metric_suits_what_is_varied() {
    assert_eq!(sweep("", &["block-size=4k,64k"]).metric, "throughput");
    assert_eq!(sweep("rate = 100", &["depth=1,2"]).metric, "mean");
}

#[test]
fn combinations_are_grouped_by_layout_and_the_seed_shuffles_each_round() {
    let matrix = matrix("read = 50", &["depth=1,2,4", "disks=1,2"]).unwrap();
    let mut groups = matrix.setup_groups(1);
    groups.sort();
    assert_eq!(groups, [[0, 2, 4], [1, 3, 5]]);

    let order = matrix.run_order(&groups[0], 1);
    assert_eq!(order, matrix.run_order(&groups[0], 1));
    assert_ne!(order, matrix.run_order(&groups[0], 2));
    assert_eq!(order.len(), 15);
    for (round, runs) in (0..).zip(order.chunks(3)) {
        assert!(runs.iter().all(|run| run.round == round));
        let mut combinations: Vec<usize> = runs.iter().map(|run| run.combination_index).collect();
        combinations.sort();
        assert_eq!(combinations, groups[0]);
    }
}

#[test]
fn bad_axes_are_refused_with_their_location() {
    let seeds: Vec<String> = (0..30_000).map(|seed| seed.to_string()).collect();
    let too_many_values = format!("seed={}", seeds.join(","));
    for (vary_flags, expected_words) in [
        (vec!["dept=1,2"], "did you mean `depth`"),
        (vec!["depth=1,0"], "--vary depth=0"),
        (vec!["depth=1,1"], "twice"),
        (vec!["log.depth=1"], "`log`"),
        (vec![], "nothing to vary"),
        (vec![&too_many_values], "100,000"),
    ] {
        let message = matrix("read = 50", &vary_flags).unwrap_err().to_string();
        assert!(message.contains(expected_words), "{message}");
    }
}
