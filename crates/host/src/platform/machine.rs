//! The contract for describing the machine, and for choosing the CPUs that a thread runs on.

use std::collections::BTreeMap;
use std::io;

use iogauge_core::schema::v1::environment::{Environment, PowerPlan};

/// Memory that can run out: the machine's, or a container's share of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MemoryPool {
    pub free_bytes: u64,
    pub size_bytes: u64,
}

impl MemoryPool {
    /// Whether less than 2% is free.
    fn is_nearly_full(&self) -> bool {
        self.free_bytes < self.size_bytes / 50
    }
}

/// Facts about the machine. `None` always means that the system does not tell.
pub trait MachineInfo {
    /// Describes the machine for a result. The caller adds iogauge's version, the command and the
    /// targets.
    fn environment(&self) -> Environment;

    /// A value that all processes on one running kernel share, even in different containers.
    fn boot_id(&self) -> Option<String> {
        None
    }

    /// The size of the machine's memory.
    fn memory_bytes(&self) -> Option<u64>;

    /// The machine's memory, and every other limit on the memory of this process.
    fn memory_pools(&self) -> Vec<MemoryPool>;

    /// How many processes the kernel has killed for lack of memory since the machine started.
    fn out_of_memory_kills(&self) -> Option<u64>;

    /// How many of the machine's threads are waiting for I/O now.
    fn threads_waiting_for_io(&self) -> Option<u64>;

    /// Whether this is a virtual machine.
    fn is_virtual(&self) -> Option<bool>;

    /// The active power plan of Windows.
    fn power_plan(&self) -> Option<PowerPlan> {
        None
    }

    /// How much memory this process could still allocate.
    fn free_memory_bytes(&self) -> Option<u64> {
        self.memory_pools().iter().map(|pool| pool.free_bytes).min()
    }

    /// Whether any memory pool has less than 2% free.
    fn is_short_of_memory(&self) -> Option<bool> {
        let pools = self.memory_pools();
        if pools.is_empty() {
            return None;
        }
        Some(pools.iter().any(MemoryPool::is_nearly_full))
    }
}

/// Which CPUs a thread runs on.
pub trait CpuAffinity {
    /// How many CPUs this process can keep busy at once. It is at least 1.
    fn usable_cpu_count() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    /// The CPUs that the calling thread may be pinned to. Empty if the system cannot pin threads.
    fn allowed_cpus() -> Vec<u32>;

    /// Confines the calling thread to `cpus`. Memory that the thread is the first to touch then
    /// comes from their NUMA node.
    fn pin_this_thread(cpus: &[u32]) -> io::Result<()>;

    /// Moves the calling thread to a processor group, so that the workers together use all groups.
    /// Does nothing where the scheduler uses all CPUs by itself.
    fn assign_processor_group(_worker_index: usize) -> io::Result<()> {
        Ok(())
    }

    /// The CPUs of each NUMA node that has any, by node number. Empty on a system without NUMA.
    fn numa_nodes(&self) -> BTreeMap<u32, Vec<u32>>;
}
