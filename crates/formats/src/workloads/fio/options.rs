//! The options of fio 3.42 and of its ordinary engines, sorted by what they mean for the load.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::workloads::notes::NO_SUCH_OPTION;

/// Each alias, with the main name of its option.
const ALIASES: &str = "\
    allrandrepeat=randrepeat ba=blockalign blocksize=bs blocksize_range=bsrange \
    blocksize_unaligned=bs_unaligned data_placement=dataplacement \
    disable_bw=disable_bw_measurement fdp_pli=plids fdp_pli_select=plid_select fileoffset=offset \
    fill_fs=fill_device io_limit=io_size iodepth_batch_complete=iodepth_batch_complete_min \
    iodepth_batch_submit=iodepth_batch iomem=mem log_max_value=log_window_value \
    log_unix_epoch=log_alternate_epoch mem_align=iomem_align nr_files=nrfiles \
    ratecycle=rate_cycle ratemin=rate_min readwrite=rw ss=steadystate \
    ss_dur=steadystate_duration ss_interval=steadystate_check_interval \
    ss_ramp=steadystate_ramp_time timeout=runtime wait_for_previous=stonewall";

/// The options that the other modules read. Where they cannot map a value, they say so.
const READ: &str = "\
    atomic blockalign bs bs_unaligned bsrange bssplit buffer_compress_percentage buffer_pattern \
    buffered cmdprio cmdprio_bssplit cmdprio_class cmdprio_hint cmdprio_percentage cpumask \
    cpus_allowed cpus_allowed_policy create_on_open dedupe_global dedupe_percentage \
    dedupe_working_set_percentage direct directory do_verify end_fsync end_syncfs exec_postrun \
    exec_prerun exit_what exitall fadvise_hint fdatasync file_service_type filename \
    filename_format filesize fill_device flow flow_id fsync fsync_on_close hipri hipri_percentage \
    invalidate io_size io_submit_mode iodepth iodepth_batch_complete_min iodepth_low ioengine \
    kb_base latency_percentile latency_run latency_target latency_window loops max_latency name \
    new_group norandommap nrfiles numa_cpu_nodes numa_mem_policy number_ios numjobs offset \
    offset_align offset_increment openfiles overwrite percentage_random percentage_sequential \
    prio prioclass ramp_time random_distribution random_generator random_sequence_stride rate \
    rate_iops rate_iops_min rate_min rate_process read_iolog replay_align replay_no_stall \
    replay_redirect replay_scale replay_skip replay_time_scale runtime rw rw_sequencer rwmixread \
    rwmixwrite size spr_cs spr_num_regions spr_op sprandom sqthread_poll startdelay steadystate \
    steadystate_duration stonewall sync thinktime thinktime_blocks time_based verify \
    verify_backlog verify_backlog_batch verify_only verify_pattern verify_pattern_interval \
    wait_for zero_buffers zonemode zonerange zonesize zoneskip";

/// The options that choose what fio logs and reports.
const FOR_REPORTS: &str = "\
    append-terse bandwidth-log block_error_percentiles bwavgtime clat_percentiles debug \
    description disable_bw_measurement disable_clat disable_lat disable_slat disk_util error_dump \
    eta eta-interval eta-newline group_reporting gtod_reduce idle-prof iopsavgtime \
    job_start_clock_id lat_percentiles latency-log log_alternate_epoch \
    log_alternate_epoch_clock_id log_avg_msec log_compression log_compression_cpus log_entries \
    log_hist_coarseness log_hist_msec log_issue_time log_offset log_prio log_store_compressed \
    log_window_value minimal output output-format parse-only per_job_logs \
    percentile_list showcmd significant_figures slat_percentiles stats status-interval \
    terse-version unified_rw_reporting unit_base write_bw_log write_hist_log write_iolog \
    write_iops_log write_lat_log";

/// The options for what fio does before and after the load, and for what it allows itself.
const FOR_SETUP: &str = "\
    allow_file_create allow_mounted_write aux-path cgroup_nodelete create_fsync create_serialize \
    exitall_on_error fallocate filetype gid max-jobs readonly uid unique_filename unlink \
    warnings-fatal";

/// The options that change what fio itself costs, or which random numbers it draws. The storage
/// gets the same kind of requests. A batch is sent before fio waits, so it leaves the queue full.
const FOR_TUNING: &str = "\
    alloc-size clocksource comm fixedbufs force_async gtod_cpu hugepage-size iodepth_batch \
    iodepth_batch_complete_max iomem_align libaio_vectored mem no_completion_thread nonvectored \
    randrepeat randseed refill_buffers registerfiles softrandommap thp thread userspace_reap";

/// The options that do nothing unless another one is set. That one is mapped with a note on how
/// iogauge differs, or is listed as unmapped.
const DEPENDENT: &str = "\
    buffer_compress_chunk dp_scheme experimental_verify flow_sleep flow_watermark \
    ignore_zone_limits job_max_open_zones max_open_zones merge_blktrace_file merge_blktrace_iters \
    merge_blktrace_scalars plid_select plids rate_cycle rate_ignore_thinktime read_beyond_wp \
    read_iolog_chunked recover_zbd_write_error rwmixcycle sqthread_poll_cpu \
    steadystate_check_interval steadystate_ramp_time thinktime_blocks_type thinktime_spin \
    trim_backlog trim_backlog_batch trim_verify_zero verify_async verify_async_cpus verify_dump \
    verify_fatal verify_header_seed verify_interval verify_offset verify_policy verify_state_load \
    verify_state_save verify_write_sequence verifysort verifysort_nr write_zone_remainder \
    zone_reset_frequency zone_reset_threshold zonecapacity";

/// Each entry has options as `NAME` or `NAME=VALUE`, and a text. An option does nothing if it is 0,
/// unless the entry gives another such value.
type Table = &'static [(&'static str, &'static str)];

/// The options that leave the requests as they are, but whose user expects something of them.
const NOTED: Table = &[
    (
        "continue_on_error=none ignore_error",
        "iogauge stops at the first error, unless you add --on-error retry",
    ),
    ("dedupe_mode=repeat", "iogauge spreads the duplicates over the whole working set"),
    ("nice", "iogauge leaves its own CPU priority as it is"),
    ("scramble_buffers=1", "iogauge writes fresh random data"),
    ("serialize_overlap", "iogauge may have two operations on one block in flight"),
    ("threads", "it does nothing in fio either, where `numjobs` sets the number of threads"),
];

/// The options that change the load, and have no equivalent.
const UNSUPPORTED: Table = &[
    (
        "bs_is_seq_rand cgroup cgroup_weight create_only dataplacement=none \
         fdp file_append gpu_dev_id ioscheduler lockfile=none lockmem nowait \
         num_range=1 opendir pre_read priohint profile ramp_size sync_file_range \
         thinkcycles thinktime_iotime trigger trigger-file trigger-remote trigger-timeout \
         trim_percentage uncached unlink_each_loop write_barrier write_hint=none",
        NO_SUCH_OPTION,
    ),
    ("client remote-config", "use --hosts to run a workload on other machines"),
    ("section", "use --test to pick tests"),
];

/// The options that a command line gives without a value.
const SWITCHES: &str = "\
    append-terse bandwidth-log bs_unaligned exitall exitall_on_error fixedbufs group_reporting \
    hipri minimal new_group norandommap parse-only readonly refill_buffers registerfiles showcmd \
    sqthread_poll stonewall thread time_based userspace_reap verify_only warnings-fatal \
    zero_buffers";

#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Another module reads the option.
    Read,
    /// The option does not change the load.
    Harmless,
    /// Unless the option has its neutral value, it gets a note with this reason.
    Noted {
        neutral_value: &'static str,
        reason: &'static str,
    },
    /// Unless the option has its neutral value, it is unmapped for this reason.
    Unsupported {
        neutral_value: &'static str,
        reason: &'static str,
    },
    Unknown,
}

fn aliases() -> impl Iterator<Item = (&'static str, &'static str)> {
    ALIASES.split(' ').filter_map(|entry| entry.split_once('='))
}

fn harmless_names() -> impl Iterator<Item = &'static str> {
    [FOR_REPORTS, FOR_SETUP, FOR_TUNING, DEPENDENT].into_iter().flat_map(|names| names.split(' '))
}

/// The name, the neutral value and the text of each option in a table.
fn rows(table: Table) -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    table.iter().flat_map(|&(entries, text)| {
        entries.split(' ').map(move |entry| {
            let (name, neutral_value) = entry.split_once('=').unwrap_or((entry, "0"));
            (name, neutral_value, text)
        })
    })
}

/// The main name of every option, with its effect.
static EFFECTS: LazyLock<BTreeMap<&str, Effect>> = LazyLock::new(|| {
    let read = READ.split(' ').map(|name| (name, Effect::Read));
    let harmless = harmless_names().map(|name| (name, Effect::Harmless));
    let noted = rows(NOTED)
        .map(|(name, neutral_value, reason)| (name, Effect::Noted { neutral_value, reason }));
    let unsupported = rows(UNSUPPORTED)
        .map(|(name, neutral_value, reason)| (name, Effect::Unsupported { neutral_value, reason }));
    read.chain(harmless).chain(noted).chain(unsupported).collect()
});

pub fn main_name(key: &str) -> &str {
    aliases().find(|(alias, _)| *alias == key).map_or(key, |(_, main_name)| main_name)
}

/// `key` is the main name of an option.
pub fn effect(key: &str) -> &'static Effect {
    EFFECTS.get(key).unwrap_or(&Effect::Unknown)
}

pub fn main_names() -> impl Iterator<Item = &'static str> {
    EFFECTS.keys().copied()
}

pub fn is_known(key: &str) -> bool {
    *effect(main_name(key)) != Effect::Unknown
}

/// The main names of the options that `key` can mean on a command line, where the start of a name
/// is enough.
pub fn completions(key: &str) -> Vec<&'static str> {
    if let Some((&name, _)) = EFFECTS.get_key_value(main_name(key)) {
        return vec![name];
    }
    let names = main_names().chain(aliases().map(|(alias, _)| alias));
    let mut main_names: Vec<&str> =
        names.filter(|name| name.starts_with(key)).map(main_name).collect();
    main_names.sort_unstable();
    main_names.dedup();
    main_names
}

/// Whether the word after `--key` on a command line is the value of that option.
pub fn is_value_of(key: &str, next_word: &str) -> bool {
    if SWITCHES.split(' ').any(|switch| switch == key) {
        matches!(next_word, "0" | "1")
    } else {
        !next_word.starts_with('-') || next_word.parse::<i64>().is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_option_is_in_two_lists_and_every_alias_leads_to_one() {
        let listed_count = READ.split(' ').count()
            + harmless_names().count()
            + rows(NOTED).count()
            + rows(UNSUPPORTED).count();
        assert_eq!(EFFECTS.len(), listed_count);
        for name in aliases().map(|(alias, _)| alias).chain(SWITCHES.split(' ')) {
            assert!(is_known(name), "{name}");
        }
    }
}
