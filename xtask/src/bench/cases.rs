//! What is measured. iogauge's flags only describe the load; fio also gets tuning to choose from.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    None,
    /// 64 MiB in the page cache.
    Cached,
    /// 1 GiB on the disk.
    Disk,
}

#[derive(Debug)]
pub struct Case {
    pub name: &'static str,
    pub target: Target,
    pub ours: &'static str,
    pub theirs: &'static str,
    /// fio runs with whichever of these is fastest.
    pub candidates: &'static [&'static str],
    /// Set where the rate is shown in bytes.
    pub block_bytes: Option<f64>,
    pub goal: f64,
}

/// Switches off all that fio can do without while it still keeps a latency histogram.
pub const LEAN: &str =
    "--norandommap --randrepeat=0 --disable_slat=1 --disable_lat=1 --disable_bw_measurement=1";

const NULL: &[&str] = &[
    "--iodepth=1",
    "--iodepth=32",
    "--iodepth=32 --iodepth_batch=32 --iodepth_batch_complete_max=32",
];

pub const CASES: &[Case] = &[
    Case {
        name: "Null engine, 4 KiB random reads",
        target: Target::None,
        ours: "--engine null --depth 32",
        theirs: "--ioengine=null --rw=randread --bs=4k --size=4g",
        candidates: NULL,
        block_bytes: None,
        goal: 10.0,
    },
    Case {
        name: "Null engine, 70% reads and fresh writes",
        target: Target::None,
        ours: "--engine null --depth 32 --read 70",
        theirs: "--ioengine=null --rw=randrw --rwmixread=70 --bs=4k --size=4g --refill_buffers",
        candidates: NULL,
        block_bytes: None,
        goal: 1.0,
    },
    Case {
        name: "Page cache, 4 KiB random reads",
        target: Target::Cached,
        ours: "data --buffered --depth 32",
        theirs: "--filename=data --rw=randread --bs=4k --invalidate=0",
        candidates: &[
            "--ioengine=psync",
            "--ioengine=io_uring --iodepth=32 --fixedbufs --registerfiles",
            "--ioengine=io_uring --iodepth=32 --fixedbufs --registerfiles --iodepth_batch=32 --iodepth_batch_complete_max=32",
            "--ioengine=libaio --iodepth=32 --iodepth_batch=32 --iodepth_batch_complete_max=32",
        ],
        block_bytes: None,
        goal: 2.0,
    },
    Case {
        name: "Null engine, fresh 128 KiB writes",
        target: Target::None,
        ours: "--engine null --depth 32 --read 0 --block-size 128KiB",
        theirs: "--ioengine=null --rw=randwrite --bs=128k --size=4g --refill_buffers",
        candidates: NULL,
        block_bytes: Some(131_072.0),
        goal: 1.2,
    },
    Case {
        name: "Null engine, Zipf 1.2 reads",
        target: Target::None,
        ours: "--engine null --depth 32 --skew zipf:1.2",
        theirs: "--ioengine=null --rw=randread --bs=4k --size=4g --random_distribution=zipf:1.2",
        candidates: NULL,
        block_bytes: None,
        goal: 1.0,
    },
    Case {
        name: "Null engine, verified 4 KiB writes",
        target: Target::None,
        ours: "--engine null --depth 32 --read 0 --verify",
        theirs: "--ioengine=null --rw=randwrite --bs=4k --size=4g --do_verify=0 --verify_state_save=0",
        candidates: &[
            "--iodepth=1 --verify=crc32c",
            "--iodepth=1 --verify=xxhash",
            "--iodepth=32 --iodepth_batch=32 --iodepth_batch_complete_max=32 --verify=crc32c",
        ],
        block_bytes: None,
        goal: 1.0,
    },
    Case {
        name: "Real disk, direct 4 KiB random reads",
        target: Target::Disk,
        ours: "data --depth 32",
        theirs: "--filename=data --rw=randread --bs=4k --direct=1 --iodepth=32",
        candidates: &[
            "--ioengine=io_uring",
            "--ioengine=io_uring --fixedbufs --registerfiles",
            "--ioengine=io_uring --fixedbufs --registerfiles --iodepth_batch=8 --iodepth_batch_complete_max=32",
            "--ioengine=io_uring --fixedbufs --registerfiles --iodepth_batch=32 --iodepth_batch_complete_max=32",
            "--ioengine=libaio",
        ],
        block_bytes: None,
        goal: 0.95,
    },
];
