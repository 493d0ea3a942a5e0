//! The footnote under a table that explains the mark on unreliable percentiles.

use crate::formatting::{FEW_SAMPLES_MARK, optional_text, percentile_text};
use crate::page::{Section, Tone};

/// Writes the percentile cells of one table, and remembers whether any of them was marked.
#[derive(Debug, Default)]
pub struct FewSamplesFootnote {
    pub is_needed: bool,
}

impl FewSamplesFootnote {
    pub fn percentile_cell(&mut self, latency_ns: Option<f64>, has_enough_samples: bool) -> String {
        if latency_ns.is_some() && !has_enough_samples {
            self.is_needed = true;
        }
        optional_text(latency_ns, |latency_ns| percentile_text(latency_ns, has_enough_samples))
    }

    pub fn write(&self, section: &mut Section) {
        if self.is_needed {
            let text = format!(
                "{FEW_SAMPLES_MARK} Fewer than ten samples lie beyond this percentile, so it is \
                 uncertain."
            );
            section.paragraph(Tone::Dim, &text);
        }
    }
}
