//! Cloud disks for a need, and the cost of a test.

use iogauge_core::cost::{Offer, Quote, TestCost};
use iogauge_core::text::listed;
use iogauge_core::units::{grouped, show_bytes, show_number, show_seconds, show_throughput};

use crate::page::{Page, Tone};

fn dollars(usd: f64) -> String {
    let cents = (usd * 100.0).round() as u64;
    format!("${}.{:02}", grouped(cents / 100), cents % 100)
}

fn price(offer: &Offer) -> String {
    let low =
        offer.usd_per_month_low.map(|low| format!("{} to ", dollars(low))).unwrap_or_default();
    let mark = if offer.price_verified && offer.rules_verified { "" } else { "*" };
    offer.usd_per_month.map_or("unknown".to_owned(), |usd| format!("{mark}{low}{}", dollars(usd)))
}

fn disks(offer: &Offer) -> String {
    if offer.count > 1 { format!("{} × {}", offer.count, offer.disk) } else { offer.disk.clone() }
}

fn conclusion(quote: &Quote) -> String {
    let need = &quote.need;
    let headroom = if need.headroom_pct > 0.0 {
        format!(", with {}% headroom included", need.headroom_pct)
    } else {
        String::new()
    };
    let rates = if need.iops > 0.0 {
        format!(
            " at {} IOPS and {}{headroom}",
            show_number(need.iops),
            show_throughput(need.bytes_per_s)
        )
    } else {
        String::new()
    };
    let mut priced = quote.options.iter().filter(|offer| offer.usd_per_month.is_some());
    let told = |offer: &Offer| {
        format!(
            "{} {} at {} a month",
            offer.provider,
            disks(offer),
            price(offer).trim_start_matches('*')
        )
    };
    let answer =
        priced.next().map_or("no disk that would do has a known price".to_owned(), |best| {
            let single = priced
                .find(|offer| offer.count == 1 && best.count > 1)
                .map(|offer| format!("; the cheapest single disk is {}", told(offer)));
            format!("the cheapest is {}{}", told(best), single.unwrap_or_default())
        });
    format!(
        "For {}{rates}, {answer}. These are modelled from rules and list prices as of {}, not measured.",
        show_bytes(need.size_bytes),
        quote.prices_date
    )
}

pub fn write(page: &mut Page, quote: &Quote) {
    page.name("Cloud disks", &format!("Rules and prices as of {}", quote.prices_date));
    page.conclusion(Tone::Plain, &conclusion(quote));
    let row = |offer: &Offer| {
        let [size, iops, throughput] = [
            show_bytes(offer.size_bytes),
            show_number(offer.iops),
            show_throughput(offer.bytes_per_s),
        ];
        vec![
            offer.provider.clone(),
            disks(offer),
            offer.limit.clone(),
            price(offer),
            size,
            iops,
            throughput,
            offer.burst_s.map(show_seconds).unwrap_or_default(),
        ]
    };
    page.grid(
        &["", "Disks", "Binds", "A month", "Each", "IOPS", "Throughput", "Burst"],
        &Vec::from_iter(quote.options.iter().map(row)),
        3,
    );
    if quote.options.iter().any(|offer| price(offer).starts_with('*')) {
        page.paragraph(Tone::Dim, "* Unverified: not read from the vendor.");
    }
    page.section("Notes");
    let charged = quote.options.iter().filter_map(|offer| {
        Some(format!("{} in {}", dollars(offer.transactions_usd_per_month?), disks(offer)))
    });
    if let charged @ [_, ..] = &Vec::from_iter(charged)[..] {
        page.item(Tone::Dim, "Note", &format!("Transactions make up {}.", listed(charged)));
    }
    let mut told = Vec::new();
    for note in quote.options.iter().flat_map(|offer| &offer.notes) {
        let of = quote
            .options
            .iter()
            .filter(|offer| offer.notes.contains(note))
            .map(|offer| &offer.disk);
        if !told.contains(&note) {
            page.item(
                Tone::Dim,
                "Note",
                &format!(
                    "{}: {note}",
                    listed(&Vec::from_iter(std::collections::BTreeSet::from_iter(of)))
                ),
            );
            told.push(note);
        }
    }
    quote.notes.iter().for_each(|note| page.item(Tone::Dim, "Note", note));
    quote.unmet.iter().for_each(|why| page.item(Tone::Dim, "Short", why));
}

pub fn of_test(page: &mut Page, cost: &TestCost) {
    let charge = match cost.transactions_usd {
        None => "at an unknown price".to_owned(),
        Some(0.0) => "which are not charged for".to_owned(),
        Some(usd) if usd < 0.005 => "for less than a cent".to_owned(),
        Some(usd) => format!("for {}", dollars(usd)),
    };
    let rent =
        cost.disk_usd_per_hour.map_or("an unknown amount".to_owned(), |usd| format!("${usd:.3}"));
    let grade = if cost.price_verified { "" } else { ", unverified" };
    let text = format!(
        "up to {} operations on {}, preparation included, {charge}. The disk itself costs {rent} an hour. Prices as of {}{grade}.",
        grouped(cost.operations),
        cost.disk,
        cost.prices_date
    );
    page.item(Tone::Dim, "Cost", &text);
    cost.warnings.iter().for_each(|warning| page.item(Tone::Yellow, "WARN", warning));
}
