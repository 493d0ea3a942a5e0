//! The cheapest disks of each kind that meet a need on their baseline.

use iogauge_core::Refusal;
use iogauge_core::cost::{Need, Offer, Quote};
use iogauge_core::text::{counted, listed};
use iogauge_core::units::{GIB, show_number, show_throughput};

use super::catalog::Kind;
use super::volume::{Share, Volume};
use super::{Catalog, HOURS_PER_MONTH, Load, VmLimit};

#[derive(Debug, Clone)]
pub struct Request {
    pub size_bytes: u64,
    pub load: Load,
    /// Added to the rates, for sizing. Transactions are billed without it.
    pub headroom_pct: f64,
    /// The share of the month in which the load runs.
    pub busy_pct: f64,
    pub vm: VmLimit,
    /// Empty for all.
    pub providers: Vec<String>,
    pub most_disks: u32,
}

impl Request {
    fn peak(&self) -> Load {
        self.load.times(1.0 + self.headroom_pct / 100.0)
    }

    fn share(&self, kind: &Kind, count: u32) -> Share {
        let load = self.peak().times(1.0 / f64::from(count));
        let gib = self.size_bytes as f64 / GIB as f64 / f64::from(count);
        Share {
            gib,
            iops: load.operations(kind.operation_bytes()),
            bytes_per_s: load.bytes_per_s(),
        }
    }

    fn check(&self, catalog: &Catalog) -> Result<(), Refusal> {
        let known = std::collections::BTreeSet::from_iter(
            catalog.kinds().map(|kind| kind.provider.to_lowercase()),
        );
        if let Some(name) = self.providers.iter().find(|name| !known.contains(*name)) {
            return Err(Refusal::new(
                format!("no disk has the provider `{name}`"),
                format!("choose among {}", listed(&Vec::from_iter(known))),
            ));
        }
        let (iops, bytes_per_s) = (self.peak().iops(), self.peak().bytes_per_s());
        let short = [
            self.vm
                .iops
                .filter(|most| iops > *most)
                .map(|most| [most, iops].map(|iops| format!("{} IOPS", show_number(iops)))),
            self.vm
                .bytes_per_s
                .filter(|most| bytes_per_s > *most)
                .map(|most| [most, bytes_per_s].map(show_throughput)),
        ];
        short.into_iter().flatten().next().map_or(Ok(()), |[most, wanted]| {
            Err(Refusal::new(
                format!("the VM's limit of {most} is in the way of {wanted}"),
                "choose a larger VM; no disk gets past its limit",
            ))
        })
    }

    /// The smallest single disk, the cheapest one with a price, and any stripe that is cheaper.
    fn offers(&self, kind: &Kind) -> Result<Vec<Offer>, String> {
        let most = if kind.stripes == Some(false) { 1 } else { self.most_disks };
        let fitting = |count: u32| {
            let volumes = kind.fitting(self.share(kind, count))?;
            Ok::<_, String>(Vec::from_iter(volumes.iter().map(|volume| self.offer(volume, count))))
        };
        let all = Vec::from_iter((1..=most).filter_map(|count| fitting(count).ok()).flatten());
        let price = |offer: &&Offer| {
            offer.usd_per_month.map_or(u64::MAX, |usd| (usd * 100.0).round() as u64)
        };
        let Some(first) = all.first() else {
            let stripe =
                if most > 1 { format!(", also in a stripe of {most}") } else { String::new() };
            return Err(format!(
                "{} {}: {}{stripe}",
                kind.provider,
                kind.name,
                fitting(most).err().unwrap_or_default()
            ));
        };
        let narrowest = all.iter().filter(|offer| offer.count == first.count).min_by_key(price);
        // More disks have to save more than rounding does.
        let least = all.iter().map(|offer| price(&offer)).min().unwrap_or(0);
        let cheapest = all.iter().find(|offer| price(offer) <= least.saturating_add(least / 200));
        let mut offers =
            Vec::from_iter([Some(first), narrowest, cheapest].into_iter().flatten().cloned());
        offers.dedup();
        Ok(offers)
    }

    fn offer(&self, volume: &Volume, count: u32) -> Offer {
        let (kind, disks, peak) = (&volume.kind, f64::from(count), self.peak());
        let hours = HOURS_PER_MONTH * self.busy_pct / 100.0;
        let charge = |per_s: f64| {
            Some(disks * volume.transactions_usd(per_s / disks * hours * 3600.0, hours)?)
        };
        let total = |charge: Option<f64>| Some(cents(disks * volume.usd_per_month? + charge?));
        let transactions = charge(volume.billed(&self.load));
        let is_in_doubt = volume.tier.as_ref().is_some_and(|tier| tier.billing_in_doubt);
        let vm = [
            self.vm
                .iops
                .filter(|most| *most < disks * volume.iops.baseline)
                .map(|most| ("vm-iops", peak.iops() / most)),
            self.vm
                .bytes_per_s
                .filter(|most| *most < disks * volume.bytes_per_s.baseline)
                .map(|most| ("vm-throughput", peak.bytes_per_s() / most)),
        ];
        // Provisioned limits are all used up but for rounding; the later of them then counts.
        let usage =
            volume.usage(self.share(kind, count)).into_iter().chain(vm.into_iter().flatten());
        let limit =
            usage.max_by_key(|(_, used)| (used * 50.0).round() as u64).map_or("", |own| own.0);
        let merged = kind
            .operation_bytes()
            .filter(|_| kind.merges)
            .map(|bytes| (peak.merged_operations(bytes), peak.operations(Some(bytes))));
        let merged = merged.filter(|(merged, all)| *merged < 0.8 * all).map(|(merged, _)| {
            format!(
                "Merging sequential requests, which is not promised, would leave {} IOPS.",
                show_number(merged)
            )
        });
        let limits = [volume.iops, volume.bytes_per_s];
        Offer {
            provider: kind.provider.clone(),
            disk: volume.name().to_owned(),
            count,
            usd_per_month: total(transactions),
            usd_per_month_low: total(charge(self.load.iops()))
                .filter(|low| is_in_doubt && Some(*low) < total(transactions)),
            transactions_usd_per_month: transactions
                .filter(|_| kind.transactions.is_some())
                .map(cents),
            limit: limit.to_owned(),
            size_bytes: u64::from(volume.gib) * GIB,
            iops: volume.iops.baseline,
            bytes_per_s: volume.bytes_per_s.baseline,
            burst_s: limits.iter().filter_map(|limit| limit.lasts_s(limit.top())).reduce(f64::min),
            burst_iops: volume.iops.burst.map(|burst| burst.0),
            burst_bytes_per_s: volume.bytes_per_s.burst.map(|burst| burst.0),
            rules_verified: kind.rules.verified,
            price_verified: kind.prices.verified,
            notes: kind.note.clone().into_iter().chain(merged).collect(),
        }
    }
}

pub(super) fn cents(usd: f64) -> f64 {
    (usd * 100.0).round() / 100.0
}

pub fn quote(catalog: &Catalog, request: &Request) -> Result<Quote, Refusal> {
    request.check(catalog)?;
    let (mut options, mut unmet, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let is_wanted = |kind: &&Kind| {
        request.providers.is_empty() || request.providers.contains(&kind.provider.to_lowercase())
    };
    for kind in catalog.kinds().filter(is_wanted) {
        match request.offers(kind) {
            Ok(offers) => options.extend(offers),
            Err(why) => unmet.push(why),
        }
        let dated = kind.prices.date.as_ref().map(|date| format!(" ({date})")).unwrap_or_default();
        let source = kind
            .prices
            .source
            .as_ref()
            .map(|source| format!("Prices of {}: {source}{dated}.", kind.provider));
        notes.extend(source.filter(|source| !notes.contains(source)));
    }
    if options.is_empty() {
        let fix = format!(
            "split the load, or allow a stripe of more than {} with --max-disks",
            counted(request.most_disks.into(), "disk")
        );
        return Err(Refusal::new(format!("no disk meets this need. {}", unmet.join("; ")), fix));
    }
    options.sort_by(|a, b| {
        a.usd_per_month.unwrap_or(f64::MAX).total_cmp(&b.usd_per_month.unwrap_or(f64::MAX))
    });
    if options.iter().any(|offer| offer.transactions_usd_per_month.is_some()) {
        notes.push(format!(
            "Transactions are those of the load running {}% of the time; see --busy.",
            request.busy_pct
        ));
    }
    if request.vm.iops.is_none() && request.vm.bytes_per_s.is_none() {
        notes.push("VM limit unknown: it may be lower than the disks'. Give it with --vm-iops and --vm-throughput.".into());
    }
    let peak = request.peak();
    let need = Need {
        size_bytes: request.size_bytes,
        iops: peak.iops(),
        bytes_per_s: peak.bytes_per_s(),
        headroom_pct: request.headroom_pct,
    };
    Ok(Quote {
        format: "iogauge-cost".into(),
        version: 1,
        prices_date: catalog.date(),
        need,
        options,
        unmet,
        notes,
    })
}
