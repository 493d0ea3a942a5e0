//! The top of a page: the answer in one sentence, and the large figures.

use super::{Tone, to_printable};

/// One claim, and the gravest of the things that qualify it. A qualified answer is never good news.
#[derive(Debug, Clone)]
pub struct Answer {
    tone: Tone,
    claim: String,
    qualification: Option<Qualification>,
}

#[derive(Debug, Clone)]
struct Qualification {
    tone: Tone,
    /// It starts with its conjunction.
    clause: String,
}

impl Answer {
    /// `claim` is one clause without a full stop.
    pub fn new(tone: Tone, claim: &str) -> Answer {
        Answer { tone, claim: to_printable(claim), qualification: None }
    }

    pub fn from_sentence(tone: Tone, sentence: &str) -> Answer {
        Answer::new(tone, sentence.strip_suffix('.').unwrap_or(sentence))
    }

    /// Extends the claim. Unlike a qualification, this is always shown.
    pub fn add_to_claim(&mut self, words: &str) {
        self.claim += &to_printable(words);
    }

    pub fn but(mut self, tone: Tone, doubt: &str) -> Answer {
        self.add_doubt(tone, doubt);
        self
    }

    /// Something that may undo the claim. Of equally grave ones, the first is shown.
    pub fn add_doubt(&mut self, tone: Tone, doubt: &str) {
        self.qualify(tone, format!("but {doubt}"));
    }

    /// Something that went wrong, whatever the claim says.
    pub fn add_problem(&mut self, tone: Tone, problem: &str) {
        let conjunction = if self.tone == Tone::Bad { "and" } else { "but" };
        self.qualify(tone, format!("{conjunction} {problem}"));
    }

    fn qualify(&mut self, tone: Tone, clause: String) {
        if self.qualification.as_ref().is_none_or(|shown| tone.gravity() > shown.tone.gravity()) {
            self.qualification = Some(Qualification { tone, clause: to_printable(&clause) });
        }
    }

    pub fn tone(&self) -> Tone {
        let Some(qualification) = &self.qualification else { return self.tone };
        let gravest = std::cmp::max_by_key(self.tone, qualification.tone, |tone| tone.gravity());
        if gravest == Tone::Good { Tone::Plain } else { gravest }
    }

    pub fn sentence(&self) -> String {
        match &self.qualification {
            Some(Qualification { clause, .. }) => format!("{}, {clause}.", self.claim),
            None => format!("{}.", self.claim),
        }
    }
}

/// A large figure, with what it is above it and a remark below it.
#[derive(Debug, Clone)]
pub struct Figure {
    pub label: String,
    pub value: String,
    pub remark: String,
    /// The remark must say the same in words, for a reader who sees no colour.
    pub tone: Tone,
}

impl Figure {
    pub fn new(label: &str, value: &str) -> Figure {
        Figure {
            label: to_printable(label),
            value: to_printable(value),
            remark: String::new(),
            tone: Tone::Plain,
        }
    }

    pub fn with_remark(self, remark: &str) -> Figure {
        Figure { remark: to_printable(remark), ..self }
    }

    pub fn with_tone(self, tone: Tone) -> Figure {
        Figure { tone, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gravest_doubt_is_shown_and_no_doubt_leaves_the_answer_good() {
        let met = || Answer::new(Tone::Good, "It met both");
        assert_eq!(met().but(Tone::Good, "only just").tone(), Tone::Plain);
        let answer = met()
            .but(Tone::Warning, "it was noisy")
            .but(Tone::Bad, "a cache served it")
            .but(Tone::Bad, "it hung")
            .but(Tone::Plain, "it was short");
        assert_eq!(answer.sentence(), "It met both, but a cache served it.");
        assert_eq!(answer.tone(), Tone::Bad);
        assert_eq!(Answer::new(Tone::Bad, "No").but(Tone::Plain, "it was short").tone(), Tone::Bad);
    }
}
