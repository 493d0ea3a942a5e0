//! The page of `cost`, and the lines about what a test would cost to run.

use std::collections::BTreeSet;

use iogauge_core::schema::v1::result::Fit;
use iogauge_core::text::listed;
use iogauge_core::units::{grouped, show_bytes, show_number, show_seconds, show_throughput};
use iogauge_study::cost::{Need, Offer, Quote, TestCost};

use crate::charts::cost::prices;
use crate::formatting::optional_text;
use crate::names::{capitalised, first_names};
use crate::page::{Answer, DetailLevel, FIGURES_TITLE, Figure, Page, Section, Tone};

const UNVERIFIED_MARK: &str = "*";
const NOT_MEASURED: &str =
    "These figures are calculated from the vendors' rules and list prices, and were not measured.";
const HALF_A_CENT_USD: f64 = 0.005;

pub fn page(quote: &Quote, detail: DetailLevel) -> Page {
    let is_certain = |offer: &&Offer| offer.meets_objectives != Some(Fit::Undecided);
    let has_certain_offer = quote.options.iter().any(|offer| is_certain(&offer));
    let mut eligible = quote.options.iter().filter(|offer| is_certain(offer) == has_certain_offer);
    let cheapest = eligible.clone().find(|offer| offer.usd_per_month.is_some());
    let cheapest_single = eligible.find(|offer| offer.usd_per_month.is_some() && offer.count == 1);

    let mut page = Page::new(detail, answer(quote, cheapest));
    page.set_title("Cloud disks", &format!("From a price list compiled on {}", quote.prices_date));
    page.set_full_conclusion(&conclusion(quote));
    let price_figure = |label: &str, offer: &Offer| {
        Figure::new(label, &price_text(offer)).with_remark(&offer_name(offer))
    };
    page.add_figures(cheapest.map(|offer| price_figure("Cheapest, a month", offer)));
    if cheapest.is_some_and(|offer| offer.count > 1) {
        page.add_figures(
            cheapest_single.map(|it| price_figure("Cheapest single disk, a month", it)),
        );
    }
    page.add_figures(need_figures(&quote.need));
    page.set_chart(prices(&quote.options, cheapest, &describe_need(&quote.need)));
    write_offers(page.evidence(FIGURES_TITLE), quote);
    page.next_step(
        "Confirm the price with the vendor, and test the disk with `iogauge capacity` before you \
         rely on it.",
    );
    if let Some(offer) =
        quote.options.first().filter(|offer| has_certain_offer && !is_certain(offer))
    {
        let offer = describe_offer(offer);
        page.next_step(&format!("Only a test can show whether {offer} is fast enough."));
    }
    for caveat in &quote.caveats {
        page.warning(caveat);
    }
    page.note(&format!("{NOT_MEASURED} The list was compiled on {}.", quote.prices_date));
    if let Some(offer) = cheapest {
        page.note(&price_age_sentence(offer));
        for note in &offer.notes {
            page.note(&format!("{}: {note}", offer.disk));
        }
    }
    page.notes(&quote.notes);

    let section = page.folded("Notes on each disk");
    write_transaction_charges(section, &quote.options);
    write_offer_notes(section, &quote.options);
    for reason in &quote.unmet {
        page.folded("The disks that cannot meet the need").fact("Unmet", reason);
    }
    page
}

fn answer(quote: &Quote, cheapest: Option<&Offer>) -> Answer {
    let Some(offer) = cheapest else {
        return Answer::new(Tone::Warning, "No disk that meets the need has a known price");
    };
    let claim = format!("By list prices, the cheapest is {}", describe_offer(offer));
    let mut answer = Answer::new(Tone::Plain, &claim);
    if !quote.caveats.is_empty() {
        answer.add_doubt(Tone::Warning, "the real need may be higher");
    }
    if offer.meets_objectives == Some(Fit::Undecided) {
        let objectives = first_names(&quote.objectives, 2);
        answer.add_doubt(Tone::Warning, &format!("no disk is certain to meet {objectives}"));
    }
    if has_unverified_price(offer) {
        answer.add_doubt(Tone::Plain, "that price is unverified");
    }
    answer
}

fn need_figures(need: &Need) -> Vec<Figure> {
    let mut figures = vec![Figure::new("Size needed", &show_bytes(need.size_bytes))];
    if need.iops > 0.0 {
        let label =
            if need.mean_iops.is_some() { "IOPS needed at the peak" } else { "IOPS needed" };
        let mut remark = show_throughput(need.bytes_per_s);
        if need.headroom_pct > 0.0 {
            remark += &format!(", with {}% headroom included", need.headroom_pct);
        }
        figures.push(Figure::new(label, &show_number(need.iops)).with_remark(&remark));
    }
    figures
}

fn write_offers(section: &mut Section, quote: &Quote) {
    let mut header =
        vec!["", "Disks", "Limited by", "Per month", "Size of each", "IOPS", "Throughput", "Burst"];
    if quote.need.mean_iops.is_some() {
        header.push("p99 wait");
    }
    if !quote.objectives.is_empty() {
        header.push("Meets");
    }
    let rows: Vec<Vec<String>> = quote.options.iter().map(offer_row).collect();
    section.table(&header, &rows, 3);
    if quote.options.iter().any(has_unverified_price) {
        let footnote = format!(
            "{UNVERIFIED_MARK} Unverified: the price or the rules were not read from the vendor."
        );
        section.paragraph(Tone::Dim, &footnote);
    }
}

fn conclusion(quote: &Quote) -> String {
    let need = describe_need(&quote.need);
    let objectives = listed(&quote.objectives);
    let (undecided, certain): (Vec<&Offer>, Vec<&Offer>) =
        quote.options.iter().partition(|offer| offer.meets_objectives == Some(Fit::Undecided));
    let mut sentences = Vec::new();
    let recommended = if certain.is_empty() { &undecided } else { &certain };
    let cheapest = describe_cheapest(recommended);
    if quote.objectives.is_empty() {
        sentences.push(format!("For {need}, {cheapest}."));
    } else if certain.is_empty() {
        sentences.push(format!(
            "For {need}, no disk is certain to meet {objectives}. Of those that may, {cheapest}."
        ));
    } else {
        sentences.push(format!("For {need}, within {objectives}, {cheapest}."));
        let price = |offer: &Offer| offer.usd_per_month.unwrap_or(f64::MAX);
        if let Some(offer) = undecided.first().filter(|offer| price(offer) < price(certain[0])) {
            let offer = describe_offer(offer);
            sentences.push(format!("Only a test can show whether {offer} is fast enough."));
        }
    }
    sentences.extend(quote.caveats.iter().cloned());
    sentences.push(NOT_MEASURED.to_owned());
    if let Some(offer) = recommended.first().filter(|offer| offer.usd_per_month.is_some()) {
        sentences.push(price_age_sentence(offer));
    }
    sentences.join(" ")
}

fn price_age_sentence(offer: &Offer) -> String {
    format!("The price of {} is {}.", offer.disk, price_age(offer.price_date.as_deref()))
}

fn price_age(date: Option<&str>) -> String {
    date.map_or("from an undated source".to_owned(), |date| format!("as of {date}"))
}

fn describe_offer(offer: &Offer) -> String {
    format!("{} at {} a month", offer_name(offer), price_text(offer))
}

pub fn offer_name(offer: &Offer) -> String {
    let provider = match offer.provider.as_str() {
        "aws" => "AWS".to_owned(),
        other => capitalised(other),
    };
    format!("{provider} {}", disks_text(offer))
}

fn describe_need(need: &Need) -> String {
    let size = show_bytes(need.size_bytes);
    if need.iops <= 0.0 {
        return size;
    }
    let mut rates =
        format!("{} IOPS and {}", show_number(need.iops), show_throughput(need.bytes_per_s));
    if let Some(mean_iops) = need.mean_iops {
        rates += &format!(" in the busiest second and {} IOPS on average", show_number(mean_iops));
    }
    if need.headroom_pct > 0.0 {
        format!("{size} at {rates}, with {}% headroom included", need.headroom_pct)
    } else {
        format!("{size} at {rates}")
    }
}

/// The offers are sorted by price.
fn describe_cheapest(offers: &[&Offer]) -> String {
    let mut priced_offers = offers.iter().filter(|offer| offer.usd_per_month.is_some());
    let Some(cheapest) = priced_offers.next() else {
        return "no disk that meets the need has a known price".to_owned();
    };
    match priced_offers.find(|offer| offer.count == 1) {
        Some(single_disk) if cheapest.count > 1 => format!(
            "the cheapest is {}; the cheapest single disk is {}",
            describe_offer(cheapest),
            describe_offer(single_disk)
        ),
        _ => format!("the cheapest is {}", describe_offer(cheapest)),
    }
}

fn offer_row(offer: &Offer) -> Vec<String> {
    let mark = if has_unverified_price(offer) { UNVERIFIED_MARK } else { "" };
    let mut row = vec![
        offer.provider.clone(),
        disks_text(offer),
        offer.limit.to_string(),
        format!("{mark}{}", price_text(offer)),
        show_bytes(offer.size_bytes),
        show_number(offer.iops),
        show_throughput(offer.bytes_per_s),
        optional_text(offer.burst_s, show_seconds),
    ];
    row.extend(offer.p99_wait_s.map(show_seconds));
    row.extend(offer.meets_objectives.map(|fit| fit.to_string()));
    row
}

fn has_unverified_price(offer: &Offer) -> bool {
    offer.usd_per_month.is_some() && !(offer.price_verified && offer.rules_verified)
}

fn disks_text(offer: &Offer) -> String {
    if offer.count > 1 { format!("{} × {}", offer.count, offer.disk) } else { offer.disk.clone() }
}

pub fn price_text(offer: &Offer) -> String {
    match (offer.usd_per_month_low, offer.usd_per_month) {
        (_, None) => "unknown".to_owned(),
        (None, Some(usd)) => dollars(usd),
        (Some(low_usd), Some(usd)) => format!("{} to {}", dollars(low_usd), dollars(usd)),
    }
}

fn dollars(usd: f64) -> String {
    let cents = (usd * 100.0).round() as u64;
    format!("${}.{:02}", grouped(cents / 100), cents % 100)
}

fn write_transaction_charges(section: &mut Section, offers: &[Offer]) {
    let mut charges = Vec::new();
    for offer in offers {
        if let Some(usd) = offer.transactions_usd_per_month {
            charges.push(format!("{} for {}", dollars(usd), disks_text(offer)));
        }
    }
    if !charges.is_empty() {
        section.fact(
            "Note",
            &format!("The prices include charges for transactions: {}.", listed(&charges)),
        );
    }
}

/// Shows each note once, after the names of all the disks that it applies to.
fn write_offer_notes(section: &mut Section, offers: &[Offer]) {
    let mut shown_notes = BTreeSet::new();
    for note in offers.iter().flat_map(|offer| &offer.notes) {
        if shown_notes.insert(note) {
            let offers_with_note = offers.iter().filter(|offer| offer.notes.contains(note));
            let disks: BTreeSet<&String> = offers_with_note.map(|offer| &offer.disk).collect();
            section.fact("Note", &format!("{}: {note}", listed(&Vec::from_iter(disks))));
        }
    }
}

pub fn write_test_cost(page: &mut Page, cost: &TestCost) {
    let operations_price = match cost.transactions_usd {
        None => "Their price is unknown".to_owned(),
        Some(0.0) => "They are not charged for".to_owned(),
        Some(usd) if usd < HALF_A_CENT_USD => "They cost less than a cent".to_owned(),
        Some(usd) => format!("They cost up to {}", dollars(usd)),
    };
    let disk_price = match cost.disk_usd_per_hour {
        Some(usd) => format!("The disk itself costs ${usd:.3} an hour"),
        None => "The price of the disk itself is unknown".to_owned(),
    };
    let verification = if cost.price_verified { "" } else { ", and are unverified" };
    let text = format!(
        "The test makes up to {} operations on {}, including its preparation. {operations_price}. \
         {disk_price}. The prices are {}{verification}.",
        grouped(cost.operations),
        cost.disk,
        price_age(cost.price_date.as_deref())
    );
    page.evidence(FIGURES_TITLE).fact("Cost", &text);
    for warning in &cost.warnings {
        page.warning(warning);
    }
}
