//! Writes a fio job's engine, caching, flushes, CPUs and priority.

use iogauge_core::workload::{
    DropCache, EngineKind, FlushKind, IoPriority, NumaNode, Poll, Stream, Test,
};

use super::JobWriter;

impl JobWriter<'_> {
    pub(super) fn add_io_path(&mut self, test: &Test) {
        let stream = self.stream;
        let engine_name = match test.engine {
            EngineKind::Null => "null",
            _ if stream.io.memory_map => "mmap",
            _ if test.poll != Poll::Off => "io_uring",
            EngineKind::IoUring => "io_uring",
            EngineKind::Aio => "libaio",
            EngineKind::Iocp => "windowsaio",
            _ if stream.has_priority_shares() => "libaio",
            _ if stream.stated_depth() == 1 && stream.has_atomic_writes() => "pvsync2",
            _ if stream.stated_depth() == 1 => "psync",
            // libaio would do buffered operations one at a time.
            _ if stream.io.buffered => "io_uring",
            _ => "libaio",
        };
        self.add_option("ioengine", engine_name);
        match test.poll {
            Poll::Off => {}
            Poll::Spin => self.add_option("iodepth_batch_complete_min", 0),
            Poll::Submit => self.add_switch("sqthread_poll"),
            Poll::Device => self.add_switch("hipri"),
        }
        self.translator
            .leave_out_if(stream.io.memory_map && stream.depth > 1, "a `depth` with `memory-map`");
        // To fio's mmap engine, `direct` means that each write is flushed.
        let is_direct =
            if stream.io.memory_map { stream.io.write_through } else { !stream.io.buffered };
        self.add_option("direct", u8::from(is_direct));
        self.add_option("iodepth", stream.stated_depth());
        if stream.workers > 1 {
            self.add_option("numjobs", stream.workers);
        }
        let uses_fsync = stream.io.flush_kind == FlushKind::Fsync;
        if let Some(write_count) = stream.io.flush_every {
            self.add_option(if uses_fsync { "fsync" } else { "fdatasync" }, write_count);
        }
        if stream.io.write_through && !stream.io.memory_map {
            self.add_option("sync", if uses_fsync { "1" } else { "dsync" });
        }
    }

    pub(super) fn add_caching(&mut self) {
        let stream = self.stream;
        if stream.writes() && (stream.io.buffered || stream.io.flush_at_end) {
            self.add_option("end_fsync", 1);
        }
        let has_passes =
            !stream.seeks() || stream.visits_each_block_once() || stream.lifetime.has_amount();
        match stream.cache_drops() {
            DropCache::Off if stream.io.buffered => self.add_option("invalidate", 0),
            DropCache::First if has_passes => {
                self.translator.add_note(
                    "fio drops the cache before each pass, and not only before the first.",
                );
            }
            DropCache::EachPass if !has_passes => {
                self.translator
                    .add_note("With independent random offsets, fio drops the cache only once.");
            }
            _ => {}
        }
        if stream.io.buffered {
            self.add_option("fadvise_hint", 0);
        }
    }

    pub(super) fn add_placement(&mut self) {
        let Stream { placement, io, .. } = self.stream;
        if !placement.cpus.is_empty() {
            let cpus: Vec<String> = placement.cpus.iter().map(u32::to_string).collect();
            self.add_option("cpus_allowed", cpus.join(","));
            self.add_option("cpus_allowed_policy", "split");
        }
        if let Some(NumaNode::Number(node)) = placement.numa_node {
            self.add_option("numa_cpu_nodes", node);
            self.add_option("numa_mem_policy", format!("bind:{node}"));
        }
        let feature = "the `numa-node` of the device";
        self.translator.leave_out_if(placement.numa_node == Some(NumaNode::Device), feature);
        if let Some((class, level)) = io.priority.map(class_and_level) {
            self.add_option("prioclass", class);
            self.add_option("prio", level);
        }
    }

    pub(super) fn add_depth_search(&mut self) {
        let Some(target) = self.stream.latency_target() else { return };
        let window_s = self.stream.depth_search.window_or_default_s();
        self.add_option("latency_target", format!("{}us", target.limit_ns.div_ceil(1000)));
        self.add_option("latency_window", format!("{:.0}us", window_s * 1e6));
        self.add_option("latency_percentile", target.pct);
        self.translator.add_note(
            "With `latency_target`, each fio job searches by itself, measures for one \
             `latency_window`, and ends.",
        );
    }
}

pub(super) fn class_and_level(priority: IoPriority) -> (u8, u8) {
    match priority {
        IoPriority::Realtime(level) => (1, level),
        IoPriority::BestEffort(level) => (2, level),
        IoPriority::Idle => (3, 0),
    }
}
