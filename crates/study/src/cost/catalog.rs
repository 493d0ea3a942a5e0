//! The file of rules and prices.

use iogauge_core::units::{KIB, MIB};
use iogauge_core::{Place, Refusal};
use serde::Deserialize;
use toml::Spanned;

pub const BUILT_IN: &str = include_str!("disks.toml");

/// A number that a file may hold.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Figure(pub f64);

impl TryFrom<f64> for Figure {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        (0.0..=1e15)
            .contains(&value)
            .then_some(Figure(value))
            .ok_or("a figure must be from 0 to 1e15")
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalog {
    #[serde(default)]
    version: Option<Spanned<u32>>,
    date: String,
    #[serde(rename = "disk")]
    kinds: Vec<Spanned<Kind>>,
}

/// A kind of disk: either a list of tiers, or rules for any size.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(super) struct Kind {
    pub provider: String,
    pub name: String,
    pub rules: Grade,
    pub prices: Grade,
    pub note: Option<String>,
    decimal: bool,
    /// A larger request counts as several against the limit.
    operation_kib: Option<std::num::NonZeroU32>,
    /// Whether sequential requests may be merged up to that size.
    pub merges: bool,
    pub stripes: Option<bool>,
    pub transactions: Option<Charge>,
    pub tiers: Vec<Tier>,
    pub burst_s: Figure,
    pub gib: Option<(u32, u32)>,
    pub usd_per_gib: Option<Figure>,
    pub iops: Option<Rule>,
    pub throughput: Option<Rule>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Grade {
    pub verified: bool,
    pub source: Option<String>,
    pub date: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Charge {
    pub usd: Option<Figure>,
    pub per: std::num::NonZeroU32,
    /// A larger request is billed as several.
    pub kib: Option<std::num::NonZeroU32>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Tier {
    pub name: String,
    pub gib: u32,
    pub iops: Figure,
    pub throughput: Figure,
    pub usd: Option<Figure>,
    /// IOPS and throughput on credits, and on demand.
    pub burst: Option<(Figure, Figure)>,
    pub paid_burst: Option<(Figure, Figure)>,
    pub paid_per_hour: Option<Figure>,
    /// Whether a request may be billed as one, whatever its size.
    #[serde(default)]
    pub billing_in_doubt: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(super) struct Rule {
    base: Figure,
    per_gib: Figure,
    pub per_other: Figure,
    floor: Figure,
    ceiling: Option<Figure>,
    pub least: Option<Figure>,
    least_per_gib: Figure,
    least_per_other: Figure,
    included: Figure,
    usd: Option<Figure>,
    usd_above: Vec<(Figure, Figure)>,
    /// What the vendor provisions unless told otherwise.
    pub default: Option<Box<Rule>>,
    pub burst: Option<Box<Rule>>,
    bucket: Figure,
    bucket_per_gib: Figure,
}

impl Rule {
    pub fn most(&self, gib: f64, other: f64) -> f64 {
        let sum = self.base.0 + self.per_gib.0 * gib + self.per_other.0 * other;
        let is_fixed = self.base.0 + self.per_gib.0 + self.per_other.0 == 0.0;
        self.ceiling.map_or(sum.max(self.floor.0), |most| {
            if is_fixed { most.0 } else { sum.max(self.floor.0).min(most.0) }
        })
    }

    /// None unless it is provisioned.
    pub fn least(&self, gib: f64, other: f64) -> Option<f64> {
        Some(
            self.least?
                .0
                .max(self.least_per_gib.0 * gib)
                .max(self.least_per_other.0 * other)
                .ceil(),
        )
    }

    /// What the other limit has to be, for this one to reach `wanted`.
    pub fn other_for(&self, gib: f64, wanted: f64) -> f64 {
        if self.per_other.0 == 0.0 || wanted <= self.most(gib, 0.0) {
            return 0.0;
        }
        ((wanted - self.base.0 - self.per_gib.0 * gib) / self.per_other.0 - 1e-9).ceil()
    }

    pub fn bucket(&self, gib: f64) -> f64 {
        self.bucket.0 + self.bucket_per_gib.0 * gib
    }

    pub fn usd(&self, provisioned: f64) -> Option<f64> {
        if self.least.is_none() || provisioned <= self.included.0 {
            return Some(0.0);
        }
        let first = self.usd?.0;
        let (sum, _) = self.usd_above.iter().fold(
            ((provisioned - self.included.0) * first, first),
            |(sum, before), (from, usd)| {
                (sum + (provisioned - from.0).max(0.0) * (usd.0 - before), usd.0)
            },
        );
        Some(sum)
    }
}

impl Kind {
    pub fn throughput_unit_bytes(&self) -> f64 {
        if self.decimal { 1e6 } else { MIB as f64 }
    }

    pub fn operation_bytes(&self) -> Option<f64> {
        self.operation_kib.map(|kib| f64::from(kib.get()) * KIB as f64)
    }

    fn fault(&self) -> Option<&'static str> {
        let rules = self.iops.as_ref().zip(self.throughput.as_ref());
        Some(match (self.gib, rules) {
            _ if self.name.is_empty() || self.provider.is_empty() => {
                "give it a `name` and a `provider`"
            }
            (None, None)
                if !self.tiers.is_empty() && self.iops.is_none() && self.throughput.is_none() =>
            {
                return None;
            }
            (Some((least, most)), Some(_)) if least == 0 || least > most => {
                "write `gib` as [least, most], from 1 up"
            }
            (Some(_), Some((iops, throughput)))
                if iops.per_other.0 > 0.0 && throughput.per_other.0 > 0.0 =>
            {
                "set `per-other` in only one of `iops` and `throughput`"
            }
            (Some(_), Some(_)) if self.tiers.is_empty() => return None,
            _ => "give it either `tiers`, or all of `gib`, `iops` and `throughput`",
        })
    }
}

impl Catalog {
    pub fn parse(name: &str, text: &str) -> Result<Catalog, Refusal> {
        let place = |offset: usize| Place::within(name, text, offset);
        let mut catalog: Catalog = toml::from_str(text).map_err(|error| {
            Refusal::new(
                format!("the price file is faulty: {}", error.message()),
                "`iogauge cost --show-prices` prints one to start from",
            )
            .at(place(error.span().map_or(0, |span| span.start)))
        })?;
        if let Some(version) = catalog.version.as_ref().filter(|version| *version.get_ref() != 1) {
            return Err(Refusal::new(
                format!("this is a version {version} price file, and this iogauge reads version 1"),
                "use a newer iogauge",
            )
            .at(place(version.span().start)));
        }
        for kind in &mut catalog.kinds {
            kind.get_mut().tiers.sort_by_key(|tier| tier.gib);
            if let Some(fix) = kind.get_ref().fault() {
                return Err(Refusal::new("this disk is not fully described", fix)
                    .at(place(kind.span().start)));
            }
        }
        Ok(catalog)
    }

    pub(super) fn date(&self) -> String {
        self.date.clone()
    }

    pub(super) fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.iter().map(Spanned::get_ref)
    }
}
