//! Refuses a plan that would fill a file system. Every such check leaves the same reserve free.

use iogauge_core::Refusal;
use iogauge_core::runner::Plan;
use iogauge_core::schema::v1::environment::Target;
use iogauge_core::units::show_bytes;
use iogauge_host::prelude::*;
use iogauge_host::{PlannedWrite, check_thin_pools, reserve_bytes};

/// What the space is needed for, which decides the words of a refusal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SpaceUser {
    TestFiles,
    Database,
    AllTests,
}

/// Refuses if `needed_bytes` do not fit in the free space of a directory, less the reserve.
pub fn check_free_space(
    target: &Target,
    needed_bytes: u64,
    user: SpaceUser,
) -> Result<(), Refusal> {
    let free_bytes = target.size_bytes;
    let reserved_bytes = reserve_bytes(free_bytes);
    let usable_bytes = free_bytes.saturating_sub(reserved_bytes);
    if needed_bytes <= usable_bytes {
        return Ok(());
    }
    let who_needs = match user {
        SpaceUser::TestFiles => "the test files need",
        SpaceUser::Database => "the database needs about",
        SpaceUser::AllTests => "all the tests together need about",
    };
    let cause = format!(
        "too little space in {}: {who_needs} {}, and {} is free, of which {} is left in reserve",
        target.path,
        show_bytes(needed_bytes),
        show_bytes(free_bytes),
        show_bytes(reserved_bytes)
    );
    let fix = match user {
        _ if usable_bytes == 0 => "free some space, or use a larger volume".to_owned(),
        SpaceUser::TestFiles => format!(
            "free some space, or lower the `size` to a total of {} or less",
            show_bytes(usable_bytes)
        ),
        SpaceUser::Database | SpaceUser::AllTests => {
            "free some space, or use fewer `warehouses` or a smaller `size`".to_owned()
        }
    };
    Err(Refusal::new(cause, fix))
}

/// Checks a plan that was merged from those of several runners. Test files, tables and a log may
/// each fit on a file system or in a thin pool, and still not fit together.
///
/// Returns a note for each thin pool that the plan takes space from.
pub fn check_plan_fits(plan: &Plan) -> Result<Vec<String>, Refusal> {
    let writes: Vec<PlannedWrite<'_>> = plan
        .targets
        .iter()
        .map(|planned| PlannedWrite { target: &planned.target, bytes: planned.file_bytes })
        .collect();
    let notes = check_thin_pools(&System::live(), &writes)?;
    for write in writes.iter().filter(|write| write.bytes > 0) {
        if write.target.file_system.is_none() {
            continue;
        }
        let total_bytes = writes
            .iter()
            .filter(|other| other.target.file_system == write.target.file_system)
            .map(|other| other.bytes)
            .fold(0, u64::saturating_add);
        check_free_space(write.target, total_bytes, SpaceUser::AllTests)?;
    }
    Ok(notes)
}

#[cfg(test)]
mod tests {
    use iogauge_core::runner::PlannedTarget;
    use iogauge_core::schema::v1::environment::FileSystem;
    use iogauge_core::units::MIB;

    use super::*;

    fn directory_with_100_mib_free(mount_point: &str) -> Target {
        let file_system = FileSystem { mount_point: mount_point.into(), ..FileSystem::default() };
        Target { size_bytes: 100 * MIB, file_system: Some(file_system), ..Target::default() }
    }

    #[test]
    fn targets_on_one_file_system_must_fit_together() {
        let check_60_mib_on_each = |mount_points: [&str; 2]| {
            let targets = mount_points.map(|mount_point| PlannedTarget {
                target: directory_with_100_mib_free(mount_point),
                file_bytes: 60 * MIB,
                ..PlannedTarget::default()
            });
            check_plan_fits(&Plan { targets: targets.into(), ..Plan::default() })
        };
        assert_eq!(check_60_mib_on_each(["/a", "/b"]), Ok(Vec::new()));
        let refusal = check_60_mib_on_each(["/a", "/a"]).unwrap_err();
        assert!(refusal.cause.contains("about 120 MiB, and 100 MiB is free"), "{refusal}");
    }

    #[test]
    fn every_user_of_space_leaves_the_same_reserve() {
        let target = directory_with_100_mib_free("/a");
        for user in [SpaceUser::TestFiles, SpaceUser::Database, SpaceUser::AllTests] {
            assert!(check_free_space(&target, 90 * MIB, user).is_ok());
            assert!(check_free_space(&target, 90 * MIB + 1, user).is_err());
        }
    }
}
