//! Builds the load of an application test, and refuses keys that are for another kind of test.

use crate::Refusal;
use crate::schema::v1::{AppKind, Size};
use crate::units::show_seconds;
use crate::workload::draft::TestDraft;
use crate::workload::keys::KEYS;
use crate::workload::model::{Benchmark, Command, Database, Load, Stream, Test, UnusedCommandKeys};

/// Refuses a key that would have no effect on this kind of test.
pub fn check_every_key_applies(draft: &TestDraft, streams: &[Stream]) -> Result<(), Refusal> {
    let tested = match draft.app_kind {
        None => "streams".to_owned(),
        Some(AppKind::Command) => "a command".to_owned(),
        Some(kind) => format!("the application `{}`", kind.name()),
    };
    for key in KEYS.iter().filter(|key| !key.has_effect_on(draft.app_kind)) {
        let location =
            draft.test.origins.of(key.name).or_else(|| streams.first()?.origins.of(key.name));
        if location.is_some() {
            let cause = format!("`{}` does not apply to a test of {tested}", key.name);
            return Err(Refusal::new(cause, format!("leave `{}` out", key.name)).at(location));
        }
    }
    Ok(())
}

/// The refusal for an application test that has `[[test.stream]]` sections.
pub fn streams_and_application(draft: &TestDraft) -> Refusal {
    Refusal::new(
        "a test has either streams or an application, not both",
        "put the streams and the application in separate tests",
    )
    .at(draft.test.origins.of("app"))
}

/// `users`, `think` and `size` are keys of both streams and applications. They are always parsed
/// as keys of a stream, so `shared_keys` holds their values.
pub fn build_load(kind: AppKind, draft: &TestDraft, shared_keys: &Stream) -> Result<Load, Refusal> {
    let pace = shared_keys.pace_keys();
    let think_s = pace.think_s;
    // An application's default number of users is not that of a stream.
    let users = if shared_keys.origins.is_set("users") { Some(pace.users) } else { None };

    let load = match (kind, &draft.command_line) {
        (AppKind::Command, Some(line)) => Load::Command(Command {
            line: line.clone(),
            users,
            think_s,
            timeout_s: draft.timeout_s,
            logon_window_s: draft.logon_window_s,
        }),
        _ => Load::Database(Database {
            benchmark: benchmark(kind, draft, shared_keys)?,
            users,
            think_s,
            unused_keys: UnusedCommandKeys {
                line: draft.command_line.clone(),
                timeout_s: draft.timeout_s,
            },
        }),
    };
    if let Some(max_users) = load.max_users()
        && pace.users > max_users
    {
        let cause =
            format!("the test has {} users, over the limit of {max_users} users", pace.users);
        let refusal = Refusal::new(cause, "use fewer users, and give them less `think` time");
        return Err(refusal.at(shared_keys.origins.of("users")));
    }
    Ok(load)
}

fn benchmark(kind: AppKind, draft: &TestDraft, shared_keys: &Stream) -> Result<Benchmark, Refusal> {
    if kind == AppKind::Orders {
        return Ok(Benchmark::Orders { warehouses: draft.warehouses, keying: draft.keying });
    }
    match shared_keys.working_set.size {
        None => Ok(Benchmark::Mailbox { size_bytes: None }),
        Some(Size::Bytes(bytes)) => Ok(Benchmark::Mailbox { size_bytes: Some(bytes) }),
        Some(Size::TargetPct(_) | Size::TimesRam(_) | Size::FreeSpace) => {
            let refusal =
                Refusal::new("the `size` of a mail store must be in bytes", "write it like 2GiB");
            Err(refusal.at(shared_keys.origins.of("size")))
        }
    }
}

/// Drops the inherited keys that only prepare streams, and checks the objectives.
pub fn finish_test(test: &mut Test) -> Result<(), Refusal> {
    test.precondition = 0;
    test.steady_round_s = None;
    if test.load.command().is_some() {
        return check_all_users_arrive(test);
    }

    // An objective that names `database` or `log` is judged from the server's own statistics.
    for slo in &test.slo {
        if slo.stream_name().is_some() && slo.needs_samples() {
            let cause = format!(
                "the objective `{slo}` cannot be measured, because the server reports only counts and mean times"
            );
            return Err(
                Refusal::new(cause, r#"write it like "log.write.mean<10ms""#).at(slo.origin())
            );
        }
    }
    Ok(())
}

/// A run that ends during the logon window would judge users who never came.
fn check_all_users_arrive(test: &Test) -> Result<(), Refusal> {
    let (Some(window_s), Some(duration_s)) = (test.load.logon_window_s(), test.duration_s) else {
        return Ok(());
    };
    if test.warmup_s.unwrap_or(0.0) + duration_s > window_s {
        return Ok(());
    }
    let cause = format!(
        "the run would end before all users have worked, because their logon window is {}",
        show_seconds(window_s)
    );
    let fix = "use a `duration` that is longer than `logon-window`, or leave it out";
    Err(Refusal::new(cause, fix).at(test.origins.of("duration")))
}
