//! The chart of `cost`: the prices of the cheapest disks that meet the need.

use iogauge_core::schema::v1::result::Fit;
use iogauge_study::cost::Offer;

use super::bars::{Bar, BarChart, MAX_BARS_OF_ANSWER};
use super::plotly::Chart;
use crate::formatting::Quantity;
use crate::pages::cost::{offer_name, price_text};

/// `offers` are sorted by price.
pub fn prices(offers: &[Offer], recommended: Option<&Offer>, need: &str) -> Option<Chart> {
    let is_recommended = |offer: &Offer| recommended.is_some_and(|it| std::ptr::eq(it, offer));
    let priced = offers.iter().filter(|offer| offer.usd_per_month.is_some()).enumerate();
    let shown =
        priced.filter(|(rank, offer)| rank + 1 < MAX_BARS_OF_ANSWER || is_recommended(offer));
    let shown: Vec<&Offer> = shown.map(|(_, offer)| offer).collect();
    if shown.len() < 2 {
        return None;
    }
    let bar_of = |offer: &&Offer| {
        let doubt = if offer.meets_objectives == Some(Fit::Undecided) { " (?)" } else { "" };
        Bar {
            name: format!("{}{doubt}", offer_name(offer)),
            value: offer.usd_per_month,
            interval: None,
            hover_text: format!("limited by {}", offer.limit),
            is_highlighted: is_recommended(offer),
        }
    };
    let has_doubt = shown.iter().any(|offer| offer.meets_objectives == Some(Fit::Undecided));
    let legend = if has_doubt { " A disk with a question mark may be too slow." } else { "" };
    let bar_chart = BarChart {
        title: "The cheapest disks that meet the need",
        caption: &format!("The need is {need}.{legend}"),
        axis_title: "US dollars a month",
        quantity: Quantity::Iops,
        bars: shown.iter().map(bar_of).collect(),
    };
    Some(bar_chart.into_chart_with(shown.into_iter().map(price_text).collect()))
}
