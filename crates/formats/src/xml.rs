//! XML documents among other text.

use iogauge_core::Refusal;
use roxmltree::{Document, Node};

use crate::line::{Line, decimal};

const MAX_NESTING: usize = 64;

/// One element of a file, with all that it holds.
#[derive(Debug)]
pub struct Xml<'a> {
    file: &'a str,
    first_line: usize,
    document: Document<'a>,
}

impl<'a> Xml<'a> {
    /// Each element called `root`, whatever stands between them.
    pub fn all(file: &'a str, text: &'a str, root: &str) -> Result<Vec<Xml<'a>>, Refusal> {
        let (open, close) = (format!("<{root}"), format!("</{root}>"));
        let (mut found, mut rest, mut first_line) = (Vec::new(), text, 1);
        let opens = |rest: &str| {
            rest.match_indices(&open)
                .map(|(at, _)| at)
                .find(|at| rest[at + open.len()..].starts_with(['>', ' ', '\n', '\t']))
        };
        while let Some(start) = opens(rest) {
            first_line += rest[..start].matches('\n').count();
            let line = |number: usize| Line {
                file: file.into(),
                number,
                text: text.lines().nth(number - 1).unwrap_or_default().into(),
            };
            let end = rest[start..].find(&close).ok_or_else(|| {
                line(text.trim_end().lines().count()).cut_off(&format!("{open}>"))
            })?;
            let (own, after) = rest[start..].split_at(end + close.len());
            if nesting(own) > MAX_NESTING {
                return Err(line(first_line).refuse(
                    "the XML is nested past the limit of 64 levels",
                    "check that this is the right file",
                ));
            }
            let document = Document::parse(own).map_err(|error| {
                let cause = error.to_string().replace(&format!(" at {}", error.pos()), "");
                line(first_line + error.pos().row as usize - 1).refuse(
                    format!("this is not valid XML: {cause}"),
                    "mend it, or save the file again",
                )
            })?;
            found.push(Xml { file, first_line, document });
            (first_line, rest) = (first_line + own.matches('\n').count(), after);
        }
        Ok(found)
    }

    pub fn root(&self) -> Node<'_, 'a> {
        self.document.root_element()
    }

    pub fn line(&self, node: Node<'_, '_>) -> Line {
        let text = &self.document.input_text()[node.range()];
        Line {
            file: self.file.into(),
            number: self.first_line + self.document.text_pos_at(node.range().start).row as usize
                - 1,
            text: text.lines().next().unwrap_or_default().into(),
        }
    }

    /// The number in a child, if there is that child and it is not empty.
    pub fn number(&self, parent: Node<'_, '_>, name: &str) -> Result<Option<f64>, Refusal> {
        let read = |(node, text): (Node<'_, '_>, &str)| {
            decimal(text).ok_or_else(|| self.line(node).bad_value(name, text, "4096"))
        };
        child(parent, name).zip(text(parent, name)).map(read).transpose()
    }
}

/// The parser recurses, so the depth is measured first.
fn nesting(text: &str) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    for tag in text.split('<').skip(1).filter(|tag| !tag.starts_with(['!', '?'])) {
        let is_empty = tag.split('>').next().is_some_and(|tag| {
            tag.ends_with('/')
                && tag.matches('"').count() % 2 == 0
                && tag.matches('\'').count() % 2 == 0
        });
        depth = if tag.starts_with('/') {
            depth.saturating_sub(1)
        } else {
            depth + usize::from(!is_empty)
        };
        deepest = deepest.max(depth);
    }
    deepest
}

pub fn children<'a, 'x>(parent: Node<'a, 'x>, name: &str) -> impl Iterator<Item = Node<'a, 'x>> {
    parent.children().filter(move |node| node.tag_name().name() == name)
}

pub fn child<'a, 'x>(parent: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
    children(parent, name).next()
}

pub fn text<'a>(parent: Node<'a, '_>, name: &str) -> Option<&'a str> {
    child(parent, name)?.text().map(str::trim).filter(|text| !text.is_empty())
}
