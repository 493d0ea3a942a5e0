//! Connects to a few hosts at a time.

use std::collections::BTreeMap;

/// By default, sshd starts to refuse connections when ten are logging in at once.
const PARALLEL_CONNECTIONS: usize = 8;

/// Calls `connect` with the index of each host, and returns the outcomes in the order of the hosts.
pub fn for_each_host<T: Send>(host_count: usize, connect: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let connect_to_every_nth_host = |first_index: usize| -> BTreeMap<usize, T> {
        let host_indexes = (first_index..host_count).step_by(PARALLEL_CONNECTIONS);
        host_indexes.map(|host_index| (host_index, connect(host_index))).collect()
    };
    let mut outcomes = BTreeMap::new();
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for first_index in 0..PARALLEL_CONNECTIONS {
            threads.push(scope.spawn(move || connect_to_every_nth_host(first_index)));
        }
        for thread in threads {
            outcomes.extend(thread.join().unwrap_or_default());
        }
    });
    outcomes.into_values().collect()
}
