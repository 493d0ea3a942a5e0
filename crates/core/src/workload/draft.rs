//! A test and a stream while their keys are being applied.
//!
//! Many keys can be stored in the model at once. Others depend on each other, such as `read` and
//! `block-size`, which together make a mix. A draft holds those until all keys are known.

use std::cmp::Ordering;

use super::model::{
    Blocks, CommandLine, FileTree, Level, Lifetime, Ops, PaceKeys, Profile, Stream, Test,
};
use super::profile_draft::{ProfileDraft, profile_key, read_pct_of, reconcile_with_mix};
use super::values::{FollowedOps, MAX_RATE_IOPS, MIN_RATE_IOPS, ReplaySpeed, Share};
use crate::Refusal;
use crate::schema::v1::{AppKind, FileSize, Follow, MixEntry, OpKind};
use crate::units::{KIB, grouped};

const DEFAULT_BLOCK_BYTES: u64 = 4 * KIB;
const DEFAULT_FILE_BYTES: u64 = 16 * KIB;

#[derive(Debug, Default)]
pub struct TestDraft {
    /// The test so far. It has no load yet.
    pub test: Test,
    /// The application that was named last. `None` for a test of streams.
    pub app_kind: Option<AppKind>,
    pub warehouses: Option<u32>,
    pub keying: bool,
    pub command_line: Option<CommandLine>,
    pub timeout_s: Option<f64>,
    pub logon_window_s: Option<f64>,
}

impl TestDraft {
    /// Makes this a test of the command.
    pub fn set_command(&mut self, line: CommandLine) {
        self.app_kind = Some(AppKind::Command);
        self.command_line = Some(line);
    }
}

#[derive(Debug, Default)]
pub struct StreamDraft {
    /// The stream so far. It has no operations and no pace yet.
    pub stream: Stream,
    pub block_bytes: Option<u64>,
    pub read_pct: Option<f64>,
    pub random_pct: Option<f64>,
    pub mix: Vec<MixEntry>,
    pub tree_ops: Vec<Share<OpKind>>,
    pub file_sizes: Vec<FileSize>,
    pub blocks: Blocks,
    /// Until the draft is finished, the rate is that of one user and `follow` is not set.
    pub pace: PaceKeys,
    pub profile: ProfileDraft,
    pub followed_ops: Option<FollowedOps>,
    pub follow_ratio: Option<f64>,
    pub replay_speed: Option<ReplaySpeed>,
}

impl StreamDraft {
    /// Combines the keys that depend on each other.
    pub fn finish(mut self) -> Result<Stream, Refusal> {
        let profile = self.take_profile()?;
        self.finish_operations()?;
        self.add_trims_before_writes();
        self.stream.set_block_keys(self.blocks);
        if let Some(profile) = profile {
            self.apply_profile(profile)?;
        }
        self.finish_pace()?;
        if !self.stream.origins.is_set("depth") {
            self.stream.depth = self.stream.default_depth();
        }
        self.finish_lifetime();
        self.finish_verification();
        if self.stream.io.memory_map
            && self.stream.origins.level("buffered") < self.stream.origins.level("memory-map")
        {
            self.stream.io.buffered = true;
        }
        self.finish_pinning()?;
        self.finish_tree_size()?;
        Ok(self.stream)
    }

    /// Of two keys that exclude each other, whether `first` was set at a higher level than
    /// `second`. It is refused to set both at the same level.
    fn overrides(&self, first: &str, second: &str) -> Result<bool, Refusal> {
        let origins = &self.stream.origins;
        match origins.level(first).cmp(&origins.level(second)) {
            Ordering::Greater => Ok(true),
            Ordering::Less => Ok(false),
            Ordering::Equal => {
                let name = &self.stream.name;
                let cause = format!("stream `{name}` cannot have both `{first}` and `{second}`");
                Err(Refusal::new(cause, "leave one of them out").at(origins.of(second)))
            }
        }
    }

    /// A profile for reads and writes also gives the share of reads, unless `read` overrides it.
    fn take_profile(&mut self) -> Result<Option<Profile>, Refusal> {
        let removed_mean_iops = self.profile.removed_mean_iops;
        let profile = std::mem::take(&mut self.profile).finish(&self.stream)?;
        let origins = &self.stream.origins;
        if profile.is_none() && !origins.is_set("rate") {
            self.pace.rate_iops = removed_mean_iops.filter(|iops| *iops >= MIN_RATE_IOPS);
        }
        if let Some(read_pct) = profile.as_ref().and_then(read_pct_of)
            && origins.level("read") < origins.level(profile_key(origins))
        {
            self.read_pct = Some(read_pct);
        }
        Ok(profile)
    }

    /// A profile gives the rate, unless a `rate` scales it or `rate = "none"` removes it.
    fn apply_profile(&mut self, profile: Profile) -> Result<(), Refusal> {
        let key = profile_key(&self.stream.origins);
        let profile = reconcile_with_mix(profile, &mut self.stream)?;
        if self.stream.origins.level("rate") < self.stream.origins.level(key) {
            if profile.mean_iops() < MIN_RATE_IOPS {
                let cause =
                    format!("the profile's mean is under the limit of {MIN_RATE_IOPS} IOPS");
                let refusal = Refusal::new(cause, "use higher rates, or shorter idle steps");
                return Err(refusal.at(self.stream.origins.of(key)));
            }
            self.pace.rate_iops = Some(profile.mean_iops());
        } else if self.pace.rate_iops.is_none() && self.overrides("rate", key)? {
            return Ok(());
        }
        self.pace.profile = Some(profile);
        Ok(())
    }

    fn finish_operations(&mut self) -> Result<(), Refusal> {
        if self.mix.is_empty() && self.tree_ops.is_empty() {
            self.stream.mix = self.mix_from_shorthand();
        } else if self.overrides("mix", "tree")? {
            self.check_shorthand_is_overridden_by("mix")?;
            self.stream.mix = std::mem::take(&mut self.mix);
        } else {
            self.check_shorthand_is_overridden_by("tree")?;
            self.make_tree();
        }
        Ok(())
    }

    /// The trims of `trim-before-write` are operations like any other, so the mix must show them.
    fn add_trims_before_writes(&mut self) {
        let stream = &mut self.stream;
        if !stream.trims_each_write() || stream.trims() || stream.is_tree() {
            return;
        }
        let trims: Vec<MixEntry> =
            stream.write_entries().map(|write| MixEntry { op: OpKind::Trim, ..*write }).collect();
        let total_pct = 100.0 + stream.pct_of(OpKind::Write);
        stream.mix.extend(trims);
        for entry in &mut stream.mix {
            entry.pct *= 100.0 / total_pct;
        }
    }

    /// The mix that `block-size`, `read` and `random` describe.
    fn mix_from_shorthand(&self) -> Vec<MixEntry> {
        let bytes = self.block_bytes.unwrap_or(DEFAULT_BLOCK_BYTES);
        let random_pct = self.random_pct.unwrap_or(100.0);
        let read_pct = self.read_pct.unwrap_or(100.0);
        let mut mix = vec![
            MixEntry { op: OpKind::Read, bytes, pct: read_pct, random_pct },
            MixEntry { op: OpKind::Write, bytes, pct: 100.0 - read_pct, random_pct },
        ];
        mix.retain(|entry| entry.pct > 0.0);
        mix
    }

    /// A `mix` or a `tree` replaces shorthand keys that the stream inherited. A shorthand key at
    /// the same or a higher level is refused, because the user expects it to have an effect.
    fn check_shorthand_is_overridden_by(&self, explicit_key: &str) -> Result<(), Refusal> {
        let origins = &self.stream.origins;
        for key in ["block-size", "read", "random"] {
            if origins.level(key) >= origins.level(explicit_key) {
                let name = &self.stream.name;
                let refusal = Refusal::new(
                    format!(
                        "`{key}` would have no effect, because stream `{name}` has an explicit `{explicit_key}`"
                    ),
                    format!("leave `{key}` out, and change the `{explicit_key}` instead"),
                );
                return Err(refusal.at(origins.of(key)));
            }
        }
        Ok(())
    }

    fn make_tree(&mut self) {
        let mut tree = FileTree { file_sizes: std::mem::take(&mut self.file_sizes) };
        if tree.file_sizes.is_empty() {
            tree.file_sizes.push(FileSize { bytes: DEFAULT_FILE_BYTES, pct: 100.0 });
        }
        for &Share { value: op, pct } in &self.tree_ops {
            let bytes = match op {
                OpKind::Read => tree.mean_of(|bytes| self.stream.transfer.read_bytes(bytes)),
                OpKind::Write | OpKind::Create => tree.mean_file_bytes(),
                _ => 0,
            };
            self.stream.mix.push(MixEntry { op, bytes, pct, random_pct: 100.0 });
        }
        self.stream.ops = Ops::Files(tree);
    }

    fn finish_pace(&mut self) -> Result<(), Refusal> {
        let mut pace = std::mem::take(&mut self.pace);
        if pace.rate_iops.is_some() && self.followed_ops.is_some() {
            let origins = &self.stream.origins;
            let is_rate_of_profile = pace.profile.is_some()
                && origins.level("rate") < origins.level(profile_key(origins));
            let rate_key = if is_rate_of_profile { profile_key(origins) } else { "rate" };
            if self.overrides(rate_key, "follow")? {
                self.followed_ops = None;
            } else {
                pace.rate_iops = None;
                pace.profile = None;
            }
        }
        if let Some(iops) = &mut pace.rate_iops {
            *iops *= f64::from(pace.users);
            if *iops > MAX_RATE_IOPS {
                let limit = grouped(MAX_RATE_IOPS as u64);
                let cause =
                    format!("the rate of all users together is over the limit of {limit} IOPS");
                let refusal = Refusal::new(cause, "use fewer users, or a lower `rate`");
                return Err(refusal.at(self.stream.origins.of("users")));
            }
        }
        if let Some(FollowedOps { stream, op }) = self.followed_ops.take() {
            pace.follow = Some(Follow { stream, op, ratio: self.follow_ratio.unwrap_or(1.0) });
        }
        self.stream.set_pace_keys(pace);
        Ok(())
    }

    /// Keys that all streams share are meant for those that can use them. A stream that follows
    /// another runs while that one does.
    fn finish_lifetime(&mut self) {
        let stream = &mut self.stream;
        let is_own_key = |key: &str| {
            matches!(stream.origins.level(key), Some(Level::Stream | Level::StreamFlag))
        };
        if stream.follow().is_some() && !stream.lifetime.key_names().into_iter().any(is_own_key) {
            stream.lifetime = Lifetime::default();
        }
    }

    /// A key that says how to verify turns `verify` on, unless that was turned off later.
    fn finish_verification(&mut self) {
        let stream = &mut self.stream;
        let keys = [
            ("verify-existing", stream.verify_existing),
            ("verify-pattern-only", stream.content.verify_pattern_only),
        ];
        for (key, is_on) in keys {
            stream.content.verify |=
                is_on && stream.origins.level("verify") < stream.origins.level(key);
        }
    }

    /// Workers are pinned either to CPUs or to a NUMA node.
    fn finish_pinning(&mut self) -> Result<(), Refusal> {
        let placement = &self.stream.placement;
        if !placement.cpus.is_empty() && placement.numa_node.is_some() {
            if self.overrides("cpus", "numa-node")? {
                self.stream.placement.numa_node = None;
            } else {
                self.stream.placement.cpus.clear();
            }
        }
        Ok(())
    }

    /// A tree has either a total size or a number of files, because each decides the other.
    fn finish_tree_size(&mut self) -> Result<(), Refusal> {
        let working_set = &self.stream.working_set;
        if self.stream.is_tree() && working_set.size.is_some() && working_set.files.is_some() {
            if self.overrides("size", "files")? {
                self.stream.working_set.files = None;
            } else {
                self.stream.working_set.size = None;
            }
        }
        Ok(())
    }
}
