//! One disk of a settled size and speed.

use iogauge_core::units::{GIB, KIB, show_bytes, show_number, show_throughput};

use super::Load;
use super::catalog::{Kind, Rule, Tier};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Limit {
    pub baseline: f64,
    /// The top rate on credits, and the size of their bucket.
    pub burst: Option<(f64, f64)>,
}

impl Limit {
    pub fn top(&self) -> f64 {
        self.burst.map_or(self.baseline, |burst| burst.0)
    }

    /// How long a full bucket lasts at a rate. It refills meanwhile.
    pub fn lasts_s(&self, rate: f64) -> Option<f64> {
        let (top, bucket) = self.burst.filter(|_| rate > self.baseline)?;
        Some(bucket / (rate.min(top) - self.baseline))
    }
}

#[derive(Debug, Clone)]
pub(super) struct Volume {
    pub kind: Kind,
    pub tier: Option<Tier>,
    pub gib: u32,
    pub iops: Limit,
    pub bytes_per_s: Limit,
    /// Without transactions.
    pub usd_per_month: Option<f64>,
}

/// What one disk has to do.
#[derive(Debug, Clone, Copy)]
pub(super) struct Share {
    pub gib: f64,
    /// As this kind counts them.
    pub iops: f64,
    pub bytes_per_s: f64,
}

fn limit(baseline: f64, burst: Option<(f64, f64)>, scale: f64) -> Limit {
    Limit {
        baseline: baseline * scale,
        burst: burst
            .filter(|(top, bucket)| *top > baseline && *bucket > 0.0)
            .map(|(top, bucket)| (top * scale, bucket * scale)),
    }
}

impl Kind {
    pub fn tier(&self, tier: &Tier) -> Volume {
        let burst = |baseline: f64, top: Option<f64>| {
            top.map(|top| (top, (top - baseline) * self.burst_s.0))
        };
        let (iops, throughput) = (tier.iops.0, tier.throughput.0);
        Volume {
            kind: self.clone(),
            tier: Some(tier.clone()),
            gib: tier.gib,
            iops: limit(iops, burst(iops, tier.burst.map(|top| top.0.0)), 1.0),
            bytes_per_s: limit(
                throughput,
                burst(throughput, tier.burst.map(|top| top.1.0)),
                self.throughput_unit_bytes(),
            ),
            usd_per_month: tier.usd.map(|usd| usd.0),
        }
    }

    /// A disk of this size, provisioned for these rates as far as its rules allow.
    pub fn provision(&self, gib: u32, iops: f64, bytes_per_s: f64) -> Option<Volume> {
        let (ops_rule, bytes_rule, size) =
            (self.iops.as_ref()?, self.throughput.as_ref()?, f64::from(gib));
        let throughput = bytes_per_s / self.throughput_unit_bytes();
        let settle = |rule: &Rule, other: f64, wanted: f64| {
            rule.least(size, other)
                .map_or(f64::MAX, |least| least.max((wanted - 1e-9).ceil()))
                .min(rule.most(size, other))
        };
        // The limit that the other depends on is settled first, and high enough for both.
        let (iops, throughput) = if ops_rule.per_other.0 > 0.0 {
            let throughput =
                settle(bytes_rule, 0.0, throughput.max(ops_rule.other_for(size, iops)));
            (settle(ops_rule, throughput, iops), throughput)
        } else {
            let wanted = if bytes_rule.least.is_some() { throughput.ceil() } else { throughput };
            let iops = settle(ops_rule, 0.0, iops.max(bytes_rule.other_for(size, wanted)));
            (iops, settle(bytes_rule, iops, throughput))
        };
        let burst =
            |rule: &Rule| rule.burst.as_ref().map(|own| (own.most(size, 0.0), own.bucket(size)));
        let usd =
            || Some(self.usd_per_gib?.0 * size + ops_rule.usd(iops)? + bytes_rule.usd(throughput)?);
        let most = self
            .operation_bytes()
            .map_or(f64::MAX, |bytes| iops * bytes / self.throughput_unit_bytes());
        Some(Volume {
            kind: self.clone(),
            tier: None,
            gib,
            iops: limit(iops, burst(ops_rule), 1.0),
            bytes_per_s: limit(
                if bytes_rule.least.is_some() { throughput } else { throughput.min(most) },
                burst(bytes_rule),
                self.throughput_unit_bytes(),
            ),
            usd_per_month: usd(),
        })
    }

    /// The disks that do a share, smallest first; or else the limit in the way.
    pub fn fitting(&self, share: Share) -> Result<Vec<Volume>, String> {
        let sized = |gib: u32| self.provision(gib, share.iops, share.bytes_per_s);
        let mut volumes = Vec::from_iter(self.tiers.iter().map(|tier| self.tier(tier)));
        if let Some((mut low, mut high)) = self.gib {
            while low < high {
                let middle = low + (high - low) / 2;
                match sized(middle).and_then(|volume| volume.shortfall(share)) {
                    None => high = middle,
                    Some(_) => low = middle + 1,
                }
            }
            volumes.extend(sized(high));
        }
        let shortfall = volumes.last().and_then(|largest| largest.shortfall(share));
        volumes.retain(|volume| volume.shortfall(share).is_none());
        if volumes.is_empty() { Err(shortfall.unwrap_or_default()) } else { Ok(volumes) }
    }
}

impl Volume {
    pub fn name(&self) -> &str {
        self.tier.as_ref().map_or(&self.kind.name, |tier| &tier.name)
    }

    /// How much of each limit a share takes.
    pub fn usage(&self, share: Share) -> [(&'static str, f64); 3] {
        [
            ("size", share.gib / f64::from(self.gib)),
            ("throughput", share.bytes_per_s / self.bytes_per_s.baseline),
            ("iops", share.iops / self.iops.baseline),
        ]
    }

    fn shortfall(&self, share: Share) -> Option<String> {
        let worst = self
            .usage(share)
            .into_iter()
            .filter(|own| own.1 > 1.0 + 1e-9)
            .max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(match worst.0 {
            "size" => format!("its size ends at {}", show_bytes(u64::from(self.gib) * GIB)),
            "iops" => format!("its IOPS end at {}", show_number(self.iops.baseline)),
            _ => format!("its throughput ends at {}", show_throughput(self.bytes_per_s.baseline)),
        })
    }

    /// Transactions a second.
    pub fn billed(&self, load: &Load) -> f64 {
        let unit = |charge: super::catalog::Charge| {
            charge.kib.map(|kib| f64::from(kib.get()) * KIB as f64)
        };
        load.operations(self.kind.transactions.map_or(self.kind.operation_bytes(), unit))
    }

    /// The charge for transactions that are spread evenly over some hours.
    pub fn transactions_usd(&self, count: f64, hours: f64) -> Option<f64> {
        let Some(charge) = self.kind.transactions else { return Some(0.0) };
        let most = self
            .tier
            .as_ref()
            .and_then(|tier| tier.paid_per_hour)
            .map_or(count, |cap| cap.0 * hours.ceil());
        Some(count.min(most) * charge.usd?.0 / f64::from(charge.per.get()))
    }

    /// What bursting on demand would bill for each second of a load.
    pub fn paid_burst_transactions(&self, load: &Load) -> Option<f64> {
        let (top_iops, top_throughput) = self.tier.as_ref()?.paid_burst?;
        let unit_bytes = self.kind.throughput_unit_bytes();
        let excess_iops =
            load.operations(self.kind.operation_bytes()).min(top_iops.0) - self.iops.baseline;
        let excess = (load.bytes_per_s() / unit_bytes).min(top_throughput.0)
            - self.bytes_per_s.baseline / unit_bytes;
        Some(excess_iops.max(4.0 * excess)).filter(|count| *count > 0.0)
    }
}
