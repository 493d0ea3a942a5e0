//! Processor groups. Windows keeps a program in one group of at most 64 CPUs unless told otherwise.

/// The group for a worker, so that each group gets its share by its number of CPUs.
pub fn group_of(worker: usize, sizes: &[u32]) -> usize {
    let mut placed = vec![0u32; sizes.len()];
    let mut place = || {
        let load = |at: &usize| (u64::from(placed[*at]) << 16) / u64::from(sizes[*at].max(1));
        let group = (0..sizes.len()).min_by_key(load)?;
        placed[group] += 1;
        Some(group)
    };
    (0..=worker).fold(None, |_, _| place()).unwrap_or(0)
}

#[test]
fn trap_40_workers_go_to_every_group_by_its_size() {
    let first = |workers: usize, sizes: &[u32]| {
        (0..workers).filter(|worker| group_of(*worker, sizes) == 0).count()
    };
    assert_eq!(
        [first(2, &[48, 48]), first(96, &[48, 48]), first(104, &[64, 40]), first(5, &[8])],
        [1, 48, 64, 5]
    );
}
